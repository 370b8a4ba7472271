#include "base/scan.h"

#include <endian.h>

#define INLINE static inline __attribute__((always_inline))

INLINE uint64_t take_number(scan_t *self, unsigned width)
{
    if ((size_t)(self->end - self->at) < width) {
        scan_fail(self);
        return 0;
    }
    uint64_t number = 0;
    for (unsigned i = 0; i < width; i++)
        number = number << 8 | self->at[i];
    self->at += width;
    return number;
}

INLINE void take_bytes(scan_t *self, scan_token_t *token, scan_type_t type, uint64_t size)
{
    if (type == SCAN_EXT)
        token->ext_type = (int8_t)take_number(self, 1);
    if ((size_t)(self->end - self->at) < size) {
        scan_fail(self);
        return;
    }
    token->type = type;
    token->bytes = (slice_t){(const char *)self->at, size};
    self->at += size;
}

INLINE void take_count(scan_t *self, scan_token_t *token, scan_type_t type, uint64_t count)
{
    if ((size_t)(self->end - self->at) < (type == SCAN_MAP ? count * 2 : count))
        scan_fail(self);
    token->type = type;
    token->number = count;
}

INLINE void take_signed(scan_t *self, scan_token_t *token, unsigned width)
{
    uint64_t sign = (uint64_t)1 << (width * 8 - 1);
    token->type = SCAN_INTEGER;
    token->number = (take_number(self, width) ^ sign) - sign;
    token->negative = (int64_t)token->number < 0;
}

INLINE void take_real(scan_t *self, scan_token_t *token, scan_type_t type)
{
    token->type = type;
    if (type == SCAN_FLOAT) {
        uint32_t bits = (uint32_t)take_number(self, 4);
        float real;
        memcpy(&real, &bits, sizeof real);
        token->real = real;
    } else {
        uint64_t bits = take_number(self, 8);
        memcpy(&token->real, &bits, sizeof bits);
    }
}

/* The formats from 0xc0 to 0xdf, whose families are consecutive codes of doubling width. */
INLINE void take_tagged(scan_t *self, scan_token_t *token, unsigned code)
{
    switch (code) {
    case 0xc0:
        token->type = SCAN_NIL;
        break;
    case 0xc2 ... 0xc3:
        token->type = SCAN_BOOL;
        token->number = code & 1;
        break;
    case 0xc4 ... 0xc6:
        take_bytes(self, token, SCAN_BIN, take_number(self, 1U << (code - 0xc4)));
        break;
    case 0xc7 ... 0xc9:
        take_bytes(self, token, SCAN_EXT, take_number(self, 1U << (code - 0xc7)));
        break;
    case 0xca ... 0xcb:
        take_real(self, token, code == 0xca ? SCAN_FLOAT : SCAN_DOUBLE);
        break;
    case 0xcc ... 0xcf:
        token->type = SCAN_INTEGER;
        token->number = take_number(self, 1U << (code - 0xcc));
        break;
    case 0xd0 ... 0xd3:
        take_signed(self, token, 1U << (code - 0xd0));
        break;
    case 0xd4 ... 0xd8:
        take_bytes(self, token, SCAN_EXT, 1U << (code - 0xd4));
        break;
    case 0xd9 ... 0xdb:
        take_bytes(self, token, SCAN_STR, take_number(self, 1U << (code - 0xd9)));
        break;
    case 0xdc ... 0xdd:
        take_count(self, token, SCAN_ARRAY, take_number(self, 2U << (code - 0xdc)));
        break;
    case 0xde ... 0xdf:
        take_count(self, token, SCAN_MAP, take_number(self, 2U << (code - 0xde)));
        break;
    default:
        scan_fail(self);
    }
}

INLINE scan_token_t take_token(scan_t *self)
{
    scan_token_t token = {0};
    unsigned code = (unsigned)take_number(self, 1);
    if (code < 0x80 || code >= 0xe0) {
        token.type = SCAN_INTEGER;
        token.negative = code >= 0xe0;
        token.number = token.negative ? (uint64_t)code - 0x100 : code;
    } else if (code < 0xa0) {
        take_count(self, &token, code < 0x90 ? SCAN_MAP : SCAN_ARRAY, code & 0x0f);
    } else if (code < 0xc0) {
        take_bytes(self, &token, SCAN_STR, code & 0x1f);
    } else {
        take_tagged(self, &token, code);
    }
    return self->failed ? (scan_token_t){0} : token;
}

scan_token_t scan_token(scan_t *self)
{
    return take_token(self);
}

scan_token_t scan_expect(scan_t *self, scan_type_t type)
{
    scan_token_t token = take_token(self);
    if (token.type == type)
        return token;
    scan_fail(self);
    return (scan_token_t){0};
}

/* Return the size of a value in one of the forms that make up a batch's head, or else 0. At least 2 bytes remain. */
INLINE size_t common_size(const uint8_t *at)
{
    if (*at < 0x80 || *at == 0xc0 || (*at | 1) == 0xc3)
        return 1;
    if (*at >= 0xcc && *at <= 0xcf)
        return *at == 0xcf ? 9 : *at == 0xce ? 5 : *at == 0xcd ? 3 : 2;
    if (*at == 0xc4)
        return 2 + (size_t)at[1];
    return (*at & 0xe0) == 0xa0 ? 1 + (size_t)(*at & 0x1f) : 0;
}

slice_t scan_skip(scan_t *self, uint64_t count)
{
    scan_t scan = *self;
    for (; count > 0 && !scan.failed; count--) {
        size_t left = (size_t)(scan.end - scan.at);
        size_t size = left >= 2 ? common_size(scan.at) : 0;
        if (size > 0 && size <= left) {
            scan.at += size;
            continue;
        }
        scan_token_t token = take_token(&scan);
        if (token.type == SCAN_ARRAY)
            count += token.number;
        else if (token.type == SCAN_MAP)
            count += token.number * 2;
    }
    slice_t skipped = {(const char *)self->at, (size_t)(scan.at - self->at)};
    *self = scan;
    return scan.failed ? (slice_t){0} : skipped;
}

/* A fast path for the forms that times and sequence numbers use, since every message batch has several. */
INLINE bool take_long_uint(scan_t *self, uint64_t *number)
{
    if (self->end - self->at <= (ptrdiff_t)sizeof *number || (*self->at | 1) != 0xcf)
        return false;
    memcpy(number, self->at + 1, sizeof *number);
    bool is_wide = *self->at == 0xcf;
    *number = be64toh(*number) >> (is_wide ? 0 : 32);
    if (*number > INT64_MAX)
        return false;
    self->at += is_wide ? 9 : 5;
    return true;
}

int64_t scan_int(scan_t *self)
{
    uint64_t number;
    if (scan_more(self) && *self->at < 0x80)
        return *self->at++;
    if (take_long_uint(self, &number))
        return (int64_t)number;
    scan_token_t token = scan_expect(self, SCAN_INTEGER);
    if (token.negative || token.number <= INT64_MAX)
        return (int64_t)token.number;
    scan_fail(self);
    return 0;
}

uint64_t scan_wide_uint(scan_t *self)
{
    uint64_t number;
    if (take_long_uint(self, &number))
        return number;
    if (self->end - self->at > 2 && (*self->at | 1) == 0xcd)
        return *self->at++ == 0xcd ? take_number(self, 2) : take_number(self, 1);
    scan_token_t token = scan_expect(self, SCAN_INTEGER);
    if (!token.negative)
        return token.number;
    scan_fail(self);
    return 0;
}
