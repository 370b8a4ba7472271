/* LIKE patterns. One matcher is quick on ordinary input, and the other has a bounded worst case. */
#ifndef SELECTOR_LIKE_H
#define SELECTOR_LIKE_H

#include <stdint.h>

#include "base/slice.h"

/*
 * Compile a UTF-8 pattern in place, which never lengthens it. `escape` is one character, or absent. False if it comes
 * before anything but %, _ or itself.
 */
bool like_compile(char *pattern, size_t *size, slice_t escape);
/* Takes the bytes that it looks at from `budget`. If that falls below 0, the answer means nothing. */
bool like_matches(slice_t compiled, slice_t text, int64_t *budget);

typedef enum { LIKE_UNTESTED, LIKE_NO, LIKE_YES } like_result_t;

typedef struct {
    slice_t compiled;
    like_result_t *result;
    size_t last_place; /* used by like_match_all */
} like_test_t;

/*
 * One pass over the text, which takes a step for each 256 bytes of patterns at each byte. Returns the steps, or 0
 * without memory.
 */
uint64_t like_match_all(like_test_t *tests, size_t count, slice_t text);

#endif
