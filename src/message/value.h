/* Checking values, and their fixed-width forms. */
#ifndef MESSAGE_VALUE_H
#define MESSAGE_VALUE_H

#include <zjms/value.h>

#include "base/slice.h"

typedef union {
    float real;
    uint32_t bits;
} float_bits_t;

typedef union {
    double real;
    uint64_t bits;
} double_bits_t;

bool value_is_utf8(const zjms_value_t *value);
/* Refuse a value that no constructor would make, or a string that is not UTF-8. */
zjms_err_t value_check(const zjms_value_t *value);
/* The bytes that a bool, char or number takes in Java; 0 for other types. */
size_t value_width(zjms_type_t type);
/* Such a value as the low bits of a word, and back. */
uint64_t value_bits(const zjms_value_t *value);
zjms_value_t value_from_bits(zjms_type_t type, uint64_t bits);

static inline bool value_is_integer(const zjms_value_t *value)
{
    return value->type == ZJMS_LONG || value->type == ZJMS_INT || value->type == ZJMS_SHORT || value->type == ZJMS_BYTE;
}

static inline bool value_is_real(const zjms_value_t *value)
{
    return value->type == ZJMS_DOUBLE || value->type == ZJMS_FLOAT;
}

/* Whether it is a string or a byte array. */
static inline bool value_has_data(const zjms_value_t *value)
{
    return value->type == ZJMS_STRING || value->type == ZJMS_BYTES;
}

static inline slice_t value_slice(const zjms_value_t *value)
{
    return (slice_t){value->data, value->size};
}

/* A string or byte array; an absent slice gives a null. */
static inline zjms_value_t value_of_slice(zjms_type_t type, slice_t bytes)
{
    return bytes.data ? (zjms_value_t){.type = type, .data = bytes.data, .size = bytes.size} : (zjms_value_t){0};
}

static inline void big_endian_write(char *out, uint64_t bits, size_t width)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < width; i++)
        out[i] = (char)(bits >> 8 * (width - 1 - i));
}

static inline uint64_t big_endian_read(const char *bytes, size_t width)
{
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < width; i++)
        bits = bits << 8 | (uint8_t)bytes[i];
    return bits;
}

#endif
