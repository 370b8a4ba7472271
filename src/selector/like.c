/* A compiled pattern is its literal text, with each wildcard as a byte that UTF-8 never uses. */
#include "selector/like.h"

#define ANY_ONE '\xfe'
#define ANY_RUN '\xff'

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

/* The earliest match leaves the most for the segments that follow, so no other need be tried. */
static const char *match_earliest(slice_t segment, const char *at, const char *end)
{
    const char *wildcard = memchr(segment.data, ANY_ONE, segment.size);
    size_t literal_size = wildcard ? (size_t)(wildcard - segment.data) : segment.size;
    while ((size_t)(end - at) >= segment.size) {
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
