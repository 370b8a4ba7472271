/* SHA-1, used to turn any text into a file name and to detect damage. */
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
