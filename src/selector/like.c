/* A compiled pattern is its literal text, with each wildcard as a byte that UTF-8 never uses. */
#include "selector/like.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

#define ANY_ONE '\xfe'
#define ANY_RUN '\xff'

enum { BYTE_VALUES = UCHAR_MAX + 1, WORD_BITS = 64, BLOCK_WORDS = 4, LONG_TEXT = 4096, MEMCHR_SPEED = 16 };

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

/*
 * A row of bits is an array of blocks. Its places go round the blocks, so the place after each bit is the same bit of
 * the next block. Advancing the whole row then needs no shift, except from the last block to the first.
 */
typedef uint64_t block_t __attribute__((vector_size(BLOCK_WORDS * sizeof(uint64_t))));

/* The first rows, one for each byte value, have the places that the byte advances to. */
enum { ROW_STAYS = BYTE_VALUES, ROW_STAYS_IN_CHARACTER, ROW_STATE, ROW_COUNT };

typedef struct {
    block_t *blocks;
    size_t row_size;
} table_t;

static block_t *row_of(table_t table, size_t row)
{
    return table.blocks + row * table.row_size;
}

static void set_bit(table_t table, size_t row, size_t place)
{
    size_t bit = place / table.row_size;
    row_of(table, row)[place % table.row_size][bit / WORD_BITS] |= UINT64_C(1) << bit % WORD_BITS;
}

static bool has_bit(table_t table, size_t row, size_t place)
{
    size_t bit = place / table.row_size;
    return row_of(table, row)[place % table.row_size][bit / WORD_BITS] >> bit % WORD_BITS & 1;
}

/* A _ advances on a character's first byte and stays for the rest, and a % lets the place before it stay on any. */
static void fill_table(table_t table, like_test_t *tests, size_t count)
{
    for (size_t i = 0, place = 0; i < count; i++) {
        set_bit(table, ROW_STATE, place);
        for (const char *at = tests[i].compiled.data, *end = at + tests[i].compiled.size; at < end; at++) {
            place += *at != ANY_RUN;
            set_bit(table, *at == ANY_RUN ? ROW_STAYS : (uint8_t)*at, place);
            if (*at == ANY_RUN || *at == ANY_ONE)
                set_bit(table, ROW_STAYS_IN_CHARACTER, place);
        }
        tests[i].last_place = place++;
    }
    for (size_t byte = 0; byte < BYTE_VALUES; byte++)
        for (size_t i = 0; i < table.row_size && !is_continuation((char)byte); i++)
            row_of(table, byte)[i] |= row_of(table, (uint8_t)ANY_ONE)[i];
}

__attribute__((always_inline)) static inline void read_text(table_t table, slice_t text)
{
    block_t *state = row_of(table, ROW_STATE);
    for (size_t at = 0; at < text.size; at++) {
        const block_t *advances = row_of(table, (uint8_t)text.data[at]);
        const block_t *stays = row_of(table, is_continuation(text.data[at]) ? ROW_STAYS_IN_CHARACTER : ROW_STAYS);
        block_t last = state[table.row_size - 1];
        block_t previous = last << 1 | (block_t){0, last[0], last[1], last[2]} >> (WORD_BITS - 1);
#pragma GCC unroll 4
        for (size_t i = 0; i < table.row_size; i++) {
            block_t before = state[i];
            state[i] = (previous & advances[i]) | (before & stays[i]);
            previous = before;
        }
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void read_text_by_avx(table_t table, slice_t text)
{
    read_text(table, text);
}
#endif

static void read_text_quickly(table_t table, slice_t text)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        read_text_by_avx(table, text);
        return;
    }
#endif
    read_text(table, text);
}

/*
 * The shift-and method. The patterns lie end to end in one row of bits: each has one for its start and one for each
 * byte but a %. A bit of the state is set while its pattern, up to that place, matches the text read so far.
 */
uint64_t like_match_all(like_test_t *tests, size_t count, slice_t text)
{
    size_t places = count;
    for (size_t i = 0; i < count; i++)
        places += tests[i].compiled.size;
    table_t table = {.row_size = places / WORD_BITS / BLOCK_WORDS + 1};
    size_t size = ROW_COUNT * table.row_size * sizeof(block_t);
    if (!(table.blocks = aligned_alloc(sizeof(block_t), size)))
        return 0;
    memset(table.blocks, 0, size);
    fill_table(table, tests, count);
    read_text_quickly(table, text);
    for (like_test_t *test = tests; test < tests + count; test++)
        *test->result = has_bit(table, ROW_STATE, test->last_place) ? LIKE_YES : LIKE_NO;
    free(table.blocks);
    return (uint64_t)table.row_size * (text.size + ROW_COUNT);
}
