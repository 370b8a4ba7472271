#include "message/number.h"

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/utf8.h"
#include "message/identifier.h"

/* `digits` times ten to the `exponent`. Written with no decimal point, it reads the same in every locale. */
typedef struct {
    uint64_t digits;
    int exponent;
} decimal_t;

unsigned number_digit(char character)
{
    unsigned code = (unsigned char)character;
    unsigned letter = (code | 0x20) - 'a';
    return code - '0' < 10 ? code - '0' : letter < 6 ? letter + 10 : 16;
}

static decimal_t round_to(double real, int count)
{
    char text[64];
    snprintf(text, sizeof text, "%.*e", count - 1, real);
    const char *mark = strrchr(text, 'e');
    decimal_t decimal = {0, (int)strtol(mark + 1, NULL, 10) - (count - 1)};
    for (const char *at = text; at < mark; at++)
        if (number_digit(*at) < 10)
            decimal.digits = decimal.digits * 10 + number_digit(*at);
    return decimal;
}

static bool reads_back(decimal_t decimal, double real, bool single)
{
    char text[64];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return (single ? strtof(text, NULL) : strtod(text, NULL)) == real;
}

/* The nearest of the shortest decimals that read back as a positive `real`. Java always allows itself two digits. */
static decimal_t shortest(double real, bool single)
{
    for (int count = 2; count < DBL_DECIMAL_DIG; count++) {
        decimal_t decimal = round_to(real, count);
        if (reads_back(decimal, real, single))
            return decimal;
        /* A power of two is twice as far from its upper neighbour, so rounding up may do where the nearest does not. */
        decimal.digits++;
        if (reads_back(decimal, real, single))
            return decimal;
    }
    return round_to(real, DBL_DECIMAL_DIG);
}

static char *write_positive(decimal_t decimal, char *out)
{
    while (decimal.digits % 10 == 0) {
        decimal.digits /= 10;
        decimal.exponent++;
    }
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits);
    int magnitude = decimal.exponent + count - 1;
    bool scientific = magnitude < -3 || magnitude >= 7;
    /* Positions count from the first digit, and both sides of the point get at least one. */
    int units = scientific ? 0 : magnitude;
    for (int i = units < 0 ? units : 0; i < count || i <= units + 1; i++) {
        *out++ = (char)(i >= 0 && i < count ? digits[i] : '0');
        if (i == units)
            *out++ = '.';
    }
    *out = '\0';
    return scientific ? out + snprintf(out, sizeof "E-324", "E%d", magnitude % 1000) : out;
}

size_t number_format_real(double real, bool single, char text[ZJMS_VALUE_TEXT_SIZE])
{
    if (single)
        real = (float)real;
    char *out = text;
    if (signbit(real) && !isnan(real))
        *out++ = '-';
    if (isfinite(real) && real != 0)
        out = write_positive(shortest(fabs(real), single), out);
    else
        out = stpcpy(out, isnan(real) ? "NaN" : isinf(real) ? "Infinity" : "0.0");
    return (size_t)(out - text);
}

/* True for a minus. */
static bool take_sign(slice_t *text)
{
    bool negative = slice_has_at(*text, 0, "-");
    if (slice_has_at(*text, 0, "+-"))
        *text = slice_after(*text, 1);
    return negative;
}

bool number_parse_integer(slice_t text, int64_t *integer)
{
    bool negative = take_sign(&text);
    if (text.size == 0)
        return false;
    int64_t sum = 0;
    while (text.size > 0) {
        uint32_t code_point;
        size_t size = utf8_decode(text, &code_point);
        /* Java takes the digits of any script, but looks at one UTF-16 unit at a time. */
        int digit = size == 0 || code_point > UINT16_MAX ? -1 : identifier_digit(code_point);
        if (digit < 0 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
        text = slice_after(text, size);
    }
    *integer = sum;
    return true;
}

static size_t skip_digits(slice_t text, size_t *at, unsigned base)
{
    size_t start = *at;
    while (*at < text.size && number_digit(text.data[*at]) < base)
        (*at)++;
    return *at - start;
}

size_t number_real_size(slice_t text)
{
    bool hexadecimal = slice_has_at(text, 0, "0") && slice_has_at(text, 1, "xX");
    unsigned base = hexadecimal ? 16 : 10;
    size_t at = hexadecimal ? 2 : 0;
    size_t digits = skip_digits(text, &at, base);
    if (slice_has_at(text, at, ".")) {
        at++;
        digits += skip_digits(text, &at, base);
    }
    if (digits == 0)
        return 0;
    if (slice_has_at(text, at, hexadecimal ? "pP" : "eE")) {
        at += slice_has_at(text, at + 1, "+-") ? 2 : 1;
        if (skip_digits(text, &at, 10) == 0)
            return 0;
    } else if (hexadecimal) {
        return 0;
    }
    return at + slice_has_at(text, at, "fFdD");
}

/* The C library does the rounding, and stops at a suffix. */
static zjms_err_t parse_checked(slice_t text, bool single, double *real)
{
    char *terminated = strndup(text.data, text.size);
    locale_t plain = terminated ? newlocale(LC_ALL_MASK, "C", (locale_t)0) : (locale_t)0;
    if (plain) {
        *real = single ? strtof_l(terminated, NULL, plain) : strtod_l(terminated, NULL, plain);
        freelocale(plain);
    }
    free(terminated);
    return plain ? ZJMS_OK : error_no_memory();
}

zjms_err_t number_parse_real(slice_t text, bool single, double *real)
{
    *real = 0;
    while (text.size > 0 && (unsigned char)text.data[0] <= ' ')
        text = slice_after(text, 1);
    while (text.size > 0 && (unsigned char)text.data[text.size - 1] <= ' ')
        text.size--;
    bool negative = take_sign(&text);
    zjms_err_t err = ZJMS_OK;
    if (slice_is(text, "NaN"))
        *real = NAN;
    else if (slice_is(text, "Infinity"))
        *real = INFINITY;
    else if (text.size > 0 && number_real_size(text) == text.size)
        err = parse_checked(text, single, real);
    else
        err = ZJMS_ENUMBERFORMAT;
    if (negative)
        *real = -*real;
    return err;
}
