#include "common/base64.h"

#include <stdint.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(slice_t bytes, buffer_t *out)
{
    if (!buffer_reserve(out, (bytes.size + 2) / 3 * 4))
        return;
    const uint8_t *in = (const uint8_t *)bytes.data;
    for (size_t i = 0; i < bytes.size; i += 3) {
        size_t left = bytes.size - i;
        unsigned group = in[i] << 16 | (left > 1 ? in[i + 1] << 8 : 0) | (left > 2 ? in[i + 2] : 0);
        char digits[] = "====";
        for (size_t digit = 0; digit < 4 && digit <= left; digit++)
            digits[digit] = alphabet[group >> (18 - 6 * digit) & 63];
        buffer_append(out, digits, 4);
    }
}

static int digit_value(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    if (digit == '+')
        return 62;
    return digit == '/' ? 63 : -1;
}

bool base64_decode(slice_t text, buffer_t *out)
{
    unsigned bits = 0;
    size_t digits = 0;
    size_t padding = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n' || text.data[i] == '\r')
            continue;
        if (text.data[i] == '=') {
            padding++;
            continue;
        }
        int value = digit_value(text.data[i]);
        if (value < 0 || padding > 0)
            return false;
        bits = (bits & 63) << 6 | (unsigned)value;
        size_t place = digits++ % 4;
        if (place > 0)
            buffer_append(out, &(uint8_t){(uint8_t)(bits >> (6 - 2 * place))}, 1);
    }
    return digits % 4 != 1 && (padding == 0 || padding == (4 - digits % 4) % 4);
}
