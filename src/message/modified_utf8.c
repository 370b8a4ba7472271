#include "message/modified_utf8.h"

#include "base/utf8.h"

enum { HIGH_HALF = 0xd800, LOW_HALF = 0xdc00, HALF_BITS = 10, HALF_MASK = 0x3ff, FIRST_PAIRED = 0x10000 };

static size_t encode_unit(uint32_t unit, char *out, size_t at)
{
    char bytes[UTF8_MAX_SIZE] = {(char)0xc0, (char)0x80};
    size_t size = unit == 0 ? 2 : utf8_encode(unit, bytes);
    if (out)
        memcpy(out + at, bytes, size);
    return size;
}

size_t modified_utf8_encode(slice_t text, char *out)
{
    size_t size = 0;
    for (size_t at = 0; at < text.size;) {
        uint32_t code_point;
        at += utf8_decode(slice_after(text, at), &code_point);
        if (code_point >= FIRST_PAIRED) {
            size += encode_unit(HIGH_HALF | (code_point - FIRST_PAIRED) >> HALF_BITS, out, size);
            code_point = LOW_HALF | (code_point & HALF_MASK);
        }
        size += encode_unit(code_point, out, size);
    }
    return size;
}

/* Returns the unit's size, or 0 if there is none at `at`. */
static size_t decode_unit(slice_t bytes, size_t at, uint32_t *unit)
{
    if (at >= bytes.size)
        return 0;
    const uint8_t *lead = (const uint8_t *)bytes.data + at;
    size_t size = *lead < 0x80 ? 1 : (*lead & 0xe0) == 0xc0 ? 2 : (*lead & 0xf0) == 0xe0 ? 3 : 0;
    if (size > bytes.size - at)
        return 0;
    *unit = size == 1 ? *lead : *lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((lead[i] & 0xc0) != 0x80)
            return 0;
        *unit = *unit << 6 | (lead[i] & 0x3fU);
    }
    return size;
}

static bool is_half(uint32_t unit, uint32_t half)
{
    return (unit & ~(uint32_t)HALF_MASK) == half;
}

bool modified_utf8_decode(slice_t bytes, char *out, size_t *size)
{
    *size = 0;
    for (size_t at = 0; at < bytes.size;) {
        uint32_t unit = 0;
        uint32_t low = 0;
        size_t taken = decode_unit(bytes, at, &unit);
        if (taken == 0)
            return false;
        at += taken;
        if (is_half(unit, HIGH_HALF) && (taken = decode_unit(bytes, at, &low)) > 0 && is_half(low, LOW_HALF)) {
            unit = FIRST_PAIRED + ((unit & HALF_MASK) << HALF_BITS | (low & HALF_MASK));
            at += taken;
        } else if (utf8_is_surrogate(unit)) {
            unit = UTF8_REPLACEMENT;
        }
        char character[UTF8_MAX_SIZE];
        size_t character_size = utf8_encode(unit, character);
        memcpy(out + *size, character, character_size);
        *size += character_size;
    }
    return true;
}
