#include "message/identifier.h"

#include "base/numbers.h"
#include "base/utf8.h"

/* A letter may start an identifier; a digit or mark may only continue one. */
typedef enum { CLASS_OTHER, CLASS_LETTER, CLASS_DIGIT, CLASS_MARK } class_t;

enum { CLASS_BITS = 2, CLASS_MASK = (1 << CLASS_BITS) - 1 };

/*
 * Sorted ranges of code points that have one class. Each entry is the first code point, shifted left, plus the class.
 */
static const uint32_t class_ranges[] = {
#include "message/letters.inc"
};

static uint32_t class_range_of(uint32_t code_point)
{
    size_t low = 0;
    for (size_t high = COUNT_OF(class_ranges); high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (class_ranges[middle] >> CLASS_BITS <= code_point)
            low = middle;
        else
            high = middle;
    }
    return class_ranges[low];
}

static class_t class_of_ascii(unsigned code)
{
    if ((code | 0x20) - 'a' < 26 || code == '_' || code == '$')
        return CLASS_LETTER;
    return code - '0' < 10 ? CLASS_DIGIT : CLASS_OTHER;
}

int identifier_digit(uint32_t code_point)
{
    if (code_point < 0x80)
        return class_of_ascii(code_point) == CLASS_DIGIT ? (int)code_point - '0' : -1;
    /* Unicode lays out every script's digits from 0 to 9. */
    uint32_t class_range = class_range_of(code_point);
    return (class_range & CLASS_MASK) == CLASS_DIGIT ? (int)((code_point - (class_range >> CLASS_BITS)) % 10) : -1;
}

size_t identifier_size(slice_t text)
{
    size_t at = 0;
    while (at < text.size) {
        size_t size = 1;
        class_t class = class_of_ascii((unsigned char)text.data[at]);
        if ((unsigned char)text.data[at] >= 0x80) {
            uint32_t code_point;
            size = utf8_decode(slice_after(text, at), &code_point);
            class = size == 0 ? CLASS_OTHER : class_range_of(code_point) & CLASS_MASK;
        }
        if (class == CLASS_OTHER || (at == 0 && class != CLASS_LETTER))
            break;
        at += size;
    }
    return at;
}

bool identifier_is_word(slice_t text, const char *capitals)
{
    size_t at = 0;
    while (at < text.size && capitals[at] != '\0' && (text.data[at] & ~0x20) == capitals[at])
        at++;
    return at == text.size && capitals[at] == '\0';
}

keyword_t identifier_keyword(slice_t word)
{
    static const char *const keywords[] = {
        [KEYWORD_AND] = "AND",   [KEYWORD_BETWEEN] = "BETWEEN", [KEYWORD_ESCAPE] = "ESCAPE", [KEYWORD_FALSE] = "FALSE",
        [KEYWORD_IN] = "IN",     [KEYWORD_IS] = "IS",           [KEYWORD_LIKE] = "LIKE",     [KEYWORD_NOT] = "NOT",
        [KEYWORD_NULL] = "NULL", [KEYWORD_OR] = "OR",           [KEYWORD_TRUE] = "TRUE"};
    if (word.size < 2 || word.size > strlen("BETWEEN"))
        return KEYWORD_NONE;
    for (size_t i = KEYWORD_NONE + 1; i < COUNT_OF(keywords); i++)
        if (identifier_is_word(word, keywords[i]))
            return (keyword_t)i;
    return KEYWORD_NONE;
}

size_t identifier_plain_size(const char *name)
{
    static const bool is_plain[256] = {
        ['$'] = true, ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['_'] = true, ['a' ... 'z'] = true};
    /* For each first letter, a bit for the size of each keyword that starts with it. */
    static const uint8_t keyword_sizes[32] = {['A' % 32] = 1 << 3,          ['B' % 32] = 1 << 7, ['E' % 32] = 1 << 6,
                                              ['F' % 32] = 1 << 5,          ['I' % 32] = 1 << 2, ['L' % 32] = 1 << 4,
                                              ['N' % 32] = 1 << 3 | 1 << 4, ['O' % 32] = 1 << 2, ['T' % 32] = 1 << 4};
    const unsigned char *bytes = (const unsigned char *)name;
    size_t size = 0;
    while (is_plain[bytes[size]])
        size++;
    bool may_be_keyword = size < 8 && keyword_sizes[bytes[0] % 32] >> size & 1;
    return bytes[size] != '\0' || bytes[0] - (unsigned)'0' < 10 || may_be_keyword ? 0 : size;
}
