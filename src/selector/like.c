/* A compiled pattern is its literal text, with each wildcard as a byte that UTF-8 never uses. */
#include "selector/like.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

#define ANY_ONE '\xfe'
#define ANY_RUN '\xff'

enum { BYTE_VALUES = UCHAR_MAX + 1, WORD_BITS = 64, PLAIN_SEARCH_WORK = 4096 };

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

/* A segment is a stretch of the pattern with no %. Returns where its match from `at` ends, or NULL. */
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
static bool has_each_literal_byte(slice_t segment, const char *at, const char *end)
{
    bool seen[BYTE_VALUES] = {[(uint8_t)ANY_ONE] = true};
    for (size_t i = 0; i < segment.size; i++) {
        uint8_t byte = (uint8_t)segment.data[i];
        if (!seen[byte] && !memchr(at, byte, (size_t)(end - at)))
            return false;
        seen[byte] = true;
    }
    return true;
}

/*
 * The shift-and search, which tries 64 starting places at once. Bit i of `state` is set while the first i + 1 bytes of
 * the segment match the text just read. Bit i of a byte's mask is set if that byte can stand at place i. `masks` is
 * zeroed room for the masks and the state.
 */
static const char *search_bitwise(slice_t segment, const char *at, const char *end, uint64_t *masks, size_t words)
{
    uint64_t *wildcards = masks + (uint8_t)ANY_ONE * words, *state = masks + BYTE_VALUES * words;
    for (size_t i = 0; i < segment.size; i++)
        masks[(uint8_t)segment.data[i] * words + i / WORD_BITS] |= UINT64_C(1) << i % WORD_BITS;
    uint64_t whole = UINT64_C(1) << (segment.size - 1) % WORD_BITS;
    for (size_t live_words = 1; at < end; at++) {
        const uint64_t *mask = masks + (uint8_t)*at * words;
        /* A wildcard advances on a character's first byte, and stays where it is for the rest. */
        uint64_t stays = is_continuation(*at) ? UINT64_MAX : 0, carry = 1;
        for (size_t i = 0; i < live_words; i++) {
            uint64_t before = state[i], advanced = before << 1 | carry;
            state[i] = (advanced & mask[i]) | ((stays ? before : advanced) & wildcards[i]);
            carry = before >> (WORD_BITS - 1);
        }
        if (state[words - 1] & whole)
            return next_character(at, end);
        while (live_words > 1 && !state[live_words - 1] && !state[live_words - 2])
            live_words--;
        live_words += live_words < words && state[live_words - 1];
    }
    return NULL;
}

/* The earliest match leaves the most for the segments that follow, so no other need be tried. */
static const char *match_earliest(slice_t segment, const char *at, const char *end)
{
    const char *wildcard = memchr(segment.data, ANY_ONE, segment.size);
    size_t literal_size = wildcard ? (size_t)(wildcard - segment.data) : segment.size;
    if (end - at > PLAIN_SEARCH_WORK && !has_each_literal_byte(segment, at, end))
        return NULL;
    for (size_t work = 0; (size_t)(end - at) >= segment.size; work += segment.size) {
        size_t words = (segment.size + WORD_BITS - 1) / WORD_BITS;
        uint64_t *masks = work > words * PLAIN_SEARCH_WORK ? calloc((BYTE_VALUES + 1) * words, sizeof(uint64_t)) : NULL;
        if (masks) {
            at = search_bitwise(segment, at, end, masks, words);
            free(masks);
            return at;
        }
        if (literal_size > 0 && !(at = memmem(at, (size_t)(end - at), segment.data, literal_size)))
            return NULL;
        const char *matched = match_here(segment, at, end);
        if (matched)
            return matched;
        at = next_character(at, end);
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

bool like_matches(slice_t compiled, slice_t text)
{
    const char *end = text.data + text.size;
    slice_t segment;
    if (!take_segment(&compiled, &segment))
        return match_here(compiled, text.data, end) == end;
    const char *at = match_here(segment, text.data, end);
    while (at && take_segment(&compiled, &segment))
        at = match_earliest(segment, at, end);
    return at && matches_at_end(compiled, at, end);
}
