/* A compiled pattern is its literal text, with each wildcard as a byte that UTF-8 never uses. */
#include "selector/like.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

#define ANY_ONE '\xfe'
#define ANY_RUN '\xff'

enum { BYTE_VALUES = UCHAR_MAX + 1, WORD_BITS = 64, LONG_TEXT = 4096, MEMCHR_SPEED = 16 };

static bool stands_at(const char *pattern, size_t size, size_t at, slice_t character)
{
    return character.data && size - at >= character.size && memcmp(pattern + at, character.data, character.size) == 0;
}

bool like_compile(char *pattern, size_t *size, slice_t escape)
{
    size_t written = 0;
    for (size_t at = 0; at < *size;) {
        if (!stands_at(pattern, *size, at, escape)) {
            char byte = pattern[at++];
            pattern[written++] = (char)(byte == '%' ? ANY_RUN : byte == '_' ? ANY_ONE : byte);
            continue;
        }
        at += escape.size;
        if (at < *size && (pattern[at] == '%' || pattern[at] == '_')) {
            pattern[written++] = pattern[at++];
        } else if (stands_at(pattern, *size, at, escape)) {
            memcpy(pattern + written, escape.data, escape.size);
            written += escape.size;
            at += escape.size;
        } else {
            return false;
        }
    }
    *size = written;
    return true;
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static const char *next_character(const char *at, const char *end)
{
    do
        at++;
    while (at < end && is_continuation(*at));
    return at;
}

/* A segment is a part of the pattern with no %. Returns where its match from `at` ends, or NULL. */
static const char *match_here(slice_t segment, const char *at, const char *end)
{
    for (size_t i = 0; i < segment.size; i++) {
        if (at == end || (segment.data[i] != ANY_ONE && segment.data[i] != *at))
            return NULL;
        at = segment.data[i] == ANY_ONE ? next_character(at, end) : at + 1;
    }
    return at;
}

/* memchr is so quick that this is worth asking before a long search. */
static bool has_each_literal_byte(slice_t segment, const char *at, const char *end, int64_t *budget)
{
    bool seen[BYTE_VALUES] = {[(uint8_t)ANY_ONE] = true};
    for (size_t i = 0; i < segment.size && *budget >= 0; i++) {
        uint8_t byte = (uint8_t)segment.data[i];
        const char *found = seen[byte] ? at : memchr(at, byte, (size_t)(end - at));
        *budget -= ((found ? found : end) - at) / MEMCHR_SPEED;
        if (!found)
            return false;
        seen[byte] = true;
    }
    return true;
}

/* The earliest match leaves the most for the segments that follow, so no other need be tried. */
static const char *match_earliest(slice_t segment, const char *at, const char *end, int64_t *budget)
{
    const char *wildcard = memchr(segment.data, ANY_ONE, segment.size);
    size_t literal_size = wildcard ? (size_t)(wildcard - segment.data) : segment.size;
    if (end - at > LONG_TEXT && !has_each_literal_byte(segment, at, end, budget))
        return NULL;
    while ((size_t)(end - at) >= segment.size && *budget >= 0) {
        const char *start = literal_size > 0 ? memmem(at, (size_t)(end - at), segment.data, literal_size) : at;
        *budget -= (start ? start : end) - at + (int64_t)segment.size;
        if (!start)
            return NULL;
        const char *matched = match_here(segment, start, end);
        if (matched)
            return matched;
        at = next_character(start, end);
    }
    return NULL;
}

static bool matches_at_end(slice_t segment, const char *start, const char *end)
{
    for (size_t i = segment.size; i > 0; i--) {
        if (end == start)
            return false;
        end--;
        if (segment.data[i - 1] != ANY_ONE && segment.data[i - 1] != *end)
            return false;
        while (segment.data[i - 1] == ANY_ONE && end > start && is_continuation(*end))
            end--;
    }
    return true;
}

/* Take the segment before the next %; false if there is no %. */
static bool take_segment(slice_t *rest, slice_t *segment)
{
    const char *run = memchr(rest->data, ANY_RUN, rest->size);
    if (!run)
        return false;
    *segment = (slice_t){rest->data, (size_t)(run - rest->data)};
    *rest = (slice_t){run + 1, rest->size - segment->size - 1};
    return true;
}

bool like_matches(slice_t compiled, slice_t text, int64_t *budget)
{
    const char *end = text.data + text.size;
    slice_t segment;
    if (!take_segment(&compiled, &segment))
        return match_here(compiled, text.data, end) == end;
    const char *at = match_here(segment, text.data, end);
    while (at && take_segment(&compiled, &segment))
        at = match_earliest(segment, at, end, budget);
    return at && matches_at_end(compiled, at, end);
}

static void set_bit(uint64_t *bits, size_t place)
{
    bits[place / WORD_BITS] |= UINT64_C(1) << place % WORD_BITS;
}

/* A _ advances on a character's first byte and holds during the rest. The state before a % holds on any byte. */
static void read_byte(uint64_t *state, const uint64_t *masks, size_t words, char byte)
{
    const uint64_t *literals = masks + (uint8_t)byte * words;
    const uint64_t *ones = masks + (uint8_t)ANY_ONE * words, *runs = masks + (uint8_t)ANY_RUN * words;
    bool is_first_byte = !is_continuation(byte);
    uint64_t carry = 0;
    for (size_t i = 0; i < words; i++) {
        uint64_t before = state[i], advanced = before << 1 | carry;
        state[i] = (advanced & literals[i]) | ((is_first_byte ? advanced : before) & ones[i]) | (before & runs[i]);
        carry = before >> (WORD_BITS - 1);
    }
}

/*
 * The shift-and method. The patterns lie end to end in one row of bits: each has one for its start and one for each
 * byte but a %. A bit of `state` is set while its pattern, up to that place, matches the text read so far.
 */
bool like_match_all(like_test_t *tests, size_t count, slice_t text)
{
    size_t places = count;
    for (size_t i = 0; i < count; i++)
        places += tests[i].compiled.size;
    size_t words = places / WORD_BITS + 1;
    uint64_t *masks = calloc((BYTE_VALUES + 1) * words, sizeof *masks);
    if (!masks)
        return false;
    uint64_t *state = masks + BYTE_VALUES * words;
    for (size_t i = 0, place = 0; i < count; i++) {
        set_bit(state, place);
        for (const char *at = tests[i].compiled.data, *end = at + tests[i].compiled.size; at < end; at++) {
            place += *at != ANY_RUN;
            set_bit(masks + (uint8_t)*at * words, place);
        }
        tests[i].last_place = place++;
    }
    for (size_t i = 0; i < text.size; i++)
        read_byte(state, masks, words, text.data[i]);
    for (like_test_t *test = tests; test < tests + count; test++)
        *test->result = state[test->last_place / WORD_BITS] >> test->last_place % WORD_BITS & 1 ? LIKE_YES : LIKE_NO;
    free(masks);
    return true;
}
