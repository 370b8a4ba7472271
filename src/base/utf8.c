#include "base/utf8.h"

size_t utf8_decode(slice_t text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.data;
    *code_point = 0;
    if (text.size == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *code_point = bytes[0];
        return 1;
    }
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || text.size < size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[size] || value > 0x10ffff || utf8_is_surrogate(value))
        return 0;
    *code_point = value;
    return size;
}

size_t utf8_encode(uint32_t code_point, char out[UTF8_MAX_SIZE])
{
    static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        out[i] = (char)(0x80 | (code_point & 0x3f));
    out[0] = (char)(lead[size] | code_point);
    return size;
}

static bool starts_with_ascii_word(slice_t text)
{
    uint64_t word;
    if (text.size < sizeof word)
        return false;
    memcpy(&word, text.data, sizeof word);
    return (word & 0x8080808080808080U) == 0;
}

bool utf8_is_valid(slice_t text)
{
    while (text.size > 0) {
        uint32_t code_point;
        size_t size = starts_with_ascii_word(text) ? sizeof(uint64_t) : utf8_decode(text, &code_point);
        if (size == 0)
            return false;
        text = slice_after(text, size);
    }
    return true;
}

bool utf8_is_printable(slice_t text)
{
    size_t ascii = 0;
    while (ascii < text.size && text.data[ascii] >= ' ' && text.data[ascii] <= '~')
        ascii++;
    if (ascii == text.size)
        return true;
    text = slice_after(text, ascii);
    while (text.size > 0) {
        uint32_t code_point;
        size_t size = utf8_decode(text, &code_point);
        if (size == 0 || code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0))
            return false;
        text = slice_after(text, size);
    }
    return true;
}
