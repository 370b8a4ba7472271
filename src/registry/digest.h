/* SHA-1, which turns any text into a file name and shows damage. Nothing relies on it against forgery. */
#ifndef REGISTRY_DIGEST_H
#define REGISTRY_DIGEST_H

#include <stdint.h>

#include "base/slice.h"

enum { DIGEST_SIZE = 20 };

typedef struct {
    uint8_t bytes[DIGEST_SIZE];
    char text[2 * DIGEST_SIZE + 1]; /* lowercase hexadecimal */
} digest_t;

digest_t digest_of(slice_t content);

#endif
