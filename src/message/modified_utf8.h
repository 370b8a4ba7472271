/* Java's modified UTF-8: a NUL takes two bytes, and a character past U+FFFF is two surrogates of three bytes each. */
#ifndef MESSAGE_MODIFIED_UTF8_H
#define MESSAGE_MODIFIED_UTF8_H

#include "base/slice.h"

/* Convert valid UTF-8 and return the new size. With no `out`, only measure. */
size_t modified_utf8_encode(slice_t text, char *out);
/* Convert to UTF-8, which is never longer. Half a surrogate pair becomes U+FFFD. False for malformed bytes. */
bool modified_utf8_decode(slice_t bytes, char *out, size_t *size);

#endif
