/* UTF-8, strictly: no overlong forms, no surrogates, nothing past U+10FFFF. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <stdint.h>

#include "base/slice.h"

enum { UTF8_MAX_SIZE = 4, UTF8_REPLACEMENT = 0xfffd };

/* Half of a UTF-16 pair, for which UTF-8 has no form. */
static inline bool utf8_is_surrogate(uint32_t code_point)
{
    return code_point >= 0xd800 && code_point <= 0xdfff;
}

/* Decode the first character and return its size, or 0 when `text` is empty or starts with bad bytes. */
size_t utf8_decode(slice_t text, uint32_t *code_point);
size_t utf8_encode(uint32_t code_point, char out[UTF8_MAX_SIZE]);
bool utf8_is_valid(slice_t text);
/* Valid and free of control characters, so that it cannot forge a log line or drive a terminal. */
bool utf8_is_printable(slice_t text);

#endif
