/* LIKE patterns. Matching never backtracks past a %, and at worst takes a 64th of the product of the two sizes. */
#ifndef SELECTOR_LIKE_H
#define SELECTOR_LIKE_H

#include "base/slice.h"

/*
 * Compile a UTF-8 pattern in place, which never lengthens it. `escape` is one character, or absent. False if it comes
 * before anything but %, _ or itself.
 */
bool like_compile(char *pattern, size_t *size, slice_t escape);
bool like_matches(slice_t compiled, slice_t text);

#endif
