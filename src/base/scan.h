/*
 * A bounds-checked MessagePack reader that neither allocates nor recurses. The first mismatch sets `failed`, after
 * which every read gives zero or an absent slice, so a decoder checks once, at the end. No count that it returns is
 * larger than the bytes that remain, which makes what it accepts safe to give to msgpack-c.
 */
#ifndef BASE_SCAN_H
#define BASE_SCAN_H

#include <stdint.h>

#include "base/slice.h"

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} scan_t;

typedef enum {
    SCAN_INVALID,
    SCAN_NIL,
    SCAN_BOOL,
    SCAN_INTEGER,
    SCAN_FLOAT,
    SCAN_DOUBLE,
    SCAN_STR,
    SCAN_BIN,
    SCAN_ARRAY,
    SCAN_MAP,
    SCAN_EXT
} scan_type_t;

/* One value, or the start of an array or map. */
typedef struct {
    scan_type_t type;
    bool negative;   /* `number` is an int64_t below zero */
    int8_t ext_type; /* for SCAN_EXT */
    uint64_t number; /* an integer, a bool, or an array's or map's count */
    double real;
    slice_t bytes; /* of a str, bin or ext */
} scan_token_t;

static inline scan_t scan_of(slice_t bytes)
{
    const uint8_t *at = (const uint8_t *)(bytes.data ? bytes.data : "");
    return (scan_t){at, at + bytes.size, false};
}

static inline bool scan_more(const scan_t *self)
{
    return self->at < self->end;
}

static inline void scan_fail(scan_t *self)
{
    self->failed = true;
    self->at = self->end;
}

static inline slice_t scan_rest(const scan_t *self)
{
    return (slice_t){(const char *)self->at, (size_t)(self->end - self->at)};
}

scan_token_t scan_token(scan_t *self);
/* The next token, which must be of `type`. */
scan_token_t scan_expect(scan_t *self, scan_type_t type);
/* Pass over `count` whole values and return their encoding. */
slice_t scan_skip(scan_t *self, uint64_t count);
int64_t scan_int(scan_t *self);
uint64_t scan_wide_uint(scan_t *self);

/* Take the next value if it is nil. */
static inline bool scan_nil(scan_t *self)
{
    if (!scan_more(self) || *self->at != 0xc0)
        return false;
    self->at++;
    return true;
}

static inline bool scan_bool(scan_t *self)
{
    if (scan_more(self) && (*self->at | 1) == 0xc3)
        return *self->at++ & 1;
    scan_fail(self);
    return false;
}

static inline uint64_t scan_uint(scan_t *self)
{
    return scan_more(self) && *self->at < 0x80 ? *self->at++ : scan_wide_uint(self);
}

static inline uint64_t scan_uint_up_to(scan_t *self, uint64_t most)
{
    uint64_t value = scan_uint(self);
    if (value <= most)
        return value;
    scan_fail(self);
    return 0;
}

static inline uint32_t scan_array(scan_t *self)
{
    if (scan_more(self) && (*self->at & 0xf0) == 0x90 && (*self->at & 0x0f) < self->end - self->at)
        return *self->at++ & 0x0f;
    return (uint32_t)scan_expect(self, SCAN_ARRAY).number;
}

/* Open an array of at least `known` fields, and return how many more it has: a later version may add some. */
static inline uint32_t scan_fields(scan_t *self, uint32_t known)
{
    uint32_t count = scan_array(self);
    if (count >= known)
        return count - known;
    scan_fail(self);
    return 0;
}

static inline uint32_t scan_map(scan_t *self)
{
    return (uint32_t)scan_expect(self, SCAN_MAP).number;
}

/* Take `size` bytes that follow a head of `head_size`. The caller has checked that they are there. */
static inline slice_t scan_take_sized(scan_t *self, size_t head_size, size_t size)
{
    slice_t bytes = {(const char *)self->at + head_size, size};
    self->at += head_size + size;
    return bytes;
}

static inline slice_t scan_str(scan_t *self)
{
    if (scan_more(self) && (*self->at & 0xe0) == 0xa0 && (*self->at & 0x1f) < self->end - self->at)
        return scan_take_sized(self, 1, *self->at & 0x1f);
    return scan_expect(self, SCAN_STR).bytes;
}

static inline slice_t scan_str_or_nil(scan_t *self)
{
    return scan_nil(self) ? (slice_t){0} : scan_str(self);
}

static inline slice_t scan_bin(scan_t *self)
{
    if (self->end - self->at >= 2 && *self->at == 0xc4 && self->at[1] <= self->end - self->at - 2)
        return scan_take_sized(self, 2, self->at[1]);
    return scan_expect(self, SCAN_BIN).bytes;
}

#endif
