#include "queue/backlog/message_index.h"

#include "queue/backlog/backlog.h"

enum {
    SPAN_LEAST = 16, /* It is quicker to look at fewer messages than to index them. */
    SPAN_MOST = 16384,
    WORD_BITS = 64,
    SPAN_WORDS = SPAN_MOST / WORD_BITS,
    PROPERTY_BYTES_MOST = 4 << 20, /* This bounds the time that building a segment takes. */
    INDEXES_MOST = 8,
    GONE_PART = 16, /* A search that meets this part of a segment's entries gone clears them all out. */
    ALLOCATOR_OVERHEAD = 32,
};

typedef struct {
    list_t link;
    char *identifier;
    deque_t segments; /* These are in order of position. There is always at least one. */
} message_index_t;

typedef struct {
    list_t link; /* This links it with all the engine's segments, the least recently used first. */
    message_index_t *index;
    range_t span;
    size_t memory;
    uint32_t count;      /* This counts the entries, which are sorted by key. */
    uint32_t live;       /* So many of them are not gone. */
    uint64_t *live_bits; /* This has a bit for each position of the span. */
    uint16_t *offsets;   /* These are the entries' positions, from the start of the span. */
    uint64_t keys[];
} segment_t;

typedef struct {
    uint64_t key;
    uint16_t offset;
} entry_t;

static size_t words_of(range_t span)
{
    return (size_t)(span.to - span.from + WORD_BITS - 1) / WORD_BITS;
}

static bool has_bit(const uint64_t *bits, size_t offset)
{
    return bits[offset / WORD_BITS] >> offset % WORD_BITS & 1;
}

static void flip_bit(uint64_t *bits, size_t offset)
{
    bits[offset / WORD_BITS] ^= UINT64_C(1) << offset % WORD_BITS;
}

/* Return the first offset from `from` on that is set in both `bits` and `mask`, or that is not, or else `to`. */
static size_t next_bit(const uint64_t *bits, const uint64_t *mask, size_t from, size_t to, bool is_set)
{
    for (; from < to; from = (from | (WORD_BITS - 1)) + 1) {
        uint64_t word = bits[from / WORD_BITS] & mask[from / WORD_BITS];
        word = (is_set ? word : ~word) >> from % WORD_BITS;
        if (word)
            return MIN(from + (size_t)__builtin_ctzll(word), to);
    }
    return to;
}

static segment_t *segment_at(const message_index_t *index, uint32_t at)
{
    return index && at < index->segments.count ? *DEQUE_AT(segment_t *, &index->segments, at) : NULL;
}

static uint64_t end_at(const deque_t *segments, uint32_t at)
{
    return (*DEQUE_AT(segment_t *, segments, at))->span.to;
}

static uint32_t first_ending_after(const message_index_t *index, uint64_t position)
{
    return index ? deque_first_ending_after(&index->segments, position, end_at) : 0;
}

/* An index goes with its last segment. Returns whether it is still there. */
static bool segment_destroy(backlog_state_t *backlog, segment_t *self)
{
    message_index_t *index = self->index;
    DEQUE_ERASE(segment_t *, &index->segments, first_ending_after(index, self->span.from), 1);
    backlog->segment_bytes -= self->memory;
    list_remove(&self->link);
    free(self);
    if (index->segments.count > 0)
        return true;
    list_remove(&index->link);
    deque_free(&index->segments);
    free(index->identifier);
    free(index);
    return false;
}

/* A radix sort, which takes a tenth of qsort's time. `spare` is as large as `entries`. It returns one of the two. */
static const entry_t *sort(entry_t *entries, entry_t *spare, uint32_t count)
{
    uint64_t differing = 0;
    for (uint32_t i = 0; i < count; i++)
        differing |= entries[i].key ^ entries[0].key;
    for (unsigned shift = 0; shift < WORD_BITS; shift += CHAR_BIT) {
        if ((uint8_t)(differing >> shift) == 0)
            continue;
        uint32_t starts[UINT8_MAX + 2] = {0};
        for (uint32_t i = 0; i < count; i++)
            starts[(uint8_t)(entries[i].key >> shift) + 1]++;
        for (unsigned digit = 0; digit < UINT8_MAX; digit++)
            starts[digit + 1] += starts[digit];
        for (uint32_t i = 0; i < count; i++)
            spare[starts[(uint8_t)(entries[i].key >> shift)]++] = entries[i];
        entry_t *sorted = spare;
        spare = entries;
        entries = sorted;
    }
    return entries;
}

static uint64_t key_at(const page_t *page, uint32_t at, slice_t identifier, size_t *bytes_p)
{
    encoded_message_t encoded = page_encoded_message(page, at);
    selector_input_t input = page_input(page, at, &encoded);
    *bytes_p += encoded.properties.size;
    return sort_key_of(identifier, &input);
}

/* Read the keys of the messages in the span, and cut it short where only the store has them. Returns their number. */
static uint32_t read_keys(queue_t *queue, slice_t identifier, range_t *span, entry_t *entries)
{
    uint32_t count = 0;
    size_t bytes = 0;
    uint64_t position = span->from;
    while (position < span->to && bytes < PROPERTY_BYTES_MOST) {
        const page_t *page = backlog_page_from(queue, position);
        if (!page || page->position > position) {
            uint64_t paged = ranges_next(&queue->paged, position).from;
            if (paged == position)
                break;
            position = MIN(MIN(paged, span->to), page ? page->position : UINT64_MAX);
            continue;
        }
        for (uint64_t end = MIN(span->to, page_end(page)); position < end && bytes < PROPERTY_BYTES_MOST; position++) {
            uint32_t at = (uint32_t)(position - page->position);
            if (page->marks[at] != MARK_GONE)
                entries[count++] = (entry_t){key_at(page, at, identifier, &bytes), (uint16_t)(position - span->from)};
        }
    }
    span->to = position;
    return count;
}

/* Returns NULL if the start of the span has no cached messages. */
static segment_t *segment_new(queue_t *queue, slice_t identifier, range_t span)
{
    size_t most = (size_t)(span.to - span.from);
    entry_t *entries = must_have(malloc(2 * most * sizeof *entries));
    uint32_t count = read_keys(queue, identifier, &span, entries);
    engine_spend_work_budget(queue->engine, count);
    segment_t *self = NULL;
    if (count > 0) {
        const entry_t *sorted = sort(entries, entries + most, count);
        size_t size = sizeof *self + (count + words_of(span)) * sizeof(uint64_t) + count * sizeof(uint16_t);
        self = must_have(calloc(1, size));
        *self = (segment_t){.span = span, .memory = size + ALLOCATOR_OVERHEAD, .count = count, .live = count};
        self->live_bits = self->keys + count;
        self->offsets = (uint16_t *)(self->live_bits + words_of(span));
        for (uint32_t i = 0; i < count; i++) {
            self->keys[i] = sorted[i].key;
            self->offsets[i] = sorted[i].offset;
            flip_bit(self->live_bits, sorted[i].offset);
        }
    }
    free(entries);
    return self;
}

static void segment_add(queue_t *queue, message_index_t *index, slice_t identifier, segment_t *self)
{
    backlog_state_t *backlog = queue->engine->backlog;
    if (!index) {
        index = NEW(message_index_t);
        index->identifier = text_copy(identifier);
        list_append(&queue->message_indexes, &index->link);
    }
    self->index = index;
    *DEQUE_INSERT(segment_t *, &index->segments, first_ending_after(index, self->span.from)) = self;
    backlog->segment_bytes += self->memory;
    LIST_EACH (segment_t, oldest, &backlog->segments, link) {
        if (backlog->segment_bytes <= queue->engine->config.max_memory / 8)
            break;
        segment_destroy(backlog, oldest);
    }
}

static message_index_t *index_of(queue_t *queue, slice_t identifier)
{
    LIST_EACH (message_index_t, index, &queue->message_indexes, link)
        if (slice_is(identifier, index->identifier))
            return index;
    return NULL;
}

static bool has_most_indexes(const queue_t *queue)
{
    unsigned count = 0;
    for (const list_t *link = queue->message_indexes.next; link != &queue->message_indexes; link = link->next)
        count++;
    return count == INDEXES_MOST;
}

/* Find or build the segment that has the position, or return NULL. */
static segment_t *segment_for(queue_t *queue, slice_t identifier, uint64_t position)
{
    message_index_t *index = index_of(queue, identifier);
    uint32_t at = first_ending_after(index, position);
    segment_t *next = segment_at(index, at);
    if (next && next->span.from <= position)
        return next;
    const page_t *page = backlog_page_from(queue, position);
    if (!page || page->position > position || page->marks[position - page->position] == MARK_GONE ||
        (!index && has_most_indexes(queue)))
        return NULL;
    uint64_t end = MIN(queue->levels[position_level(position)].offered, next ? next->span.from : UINT64_MAX);
    segment_t *self = segment_new(queue, identifier, (range_t){position, MIN(end, position + SPAN_MOST)});
    if (self)
        segment_add(queue, index, identifier, self);
    return self;
}

static void drop_gone_entries(segment_t *self)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        self->keys[kept] = self->keys[i];
        self->offsets[kept] = self->offsets[i];
        kept += has_bit(self->live_bits, self->offsets[i]);
    }
    self->count = kept;
}

/* Return the first entry from `first` on whose key is at least `key`. */
static uint32_t first_entry_from(const segment_t *self, uint32_t first, uint64_t key)
{
    if (first == self->count || self->keys[first] >= key)
        return first;
    for (uint32_t count = self->count - first; count > 1; count -= count / 2)
        first += self->keys[first + count / 2] < key ? count / 2 : 0;
    return first + 1;
}

/* Returns how many entries it looked at. */
static uint32_t search(candidates_t *self, segment_t *segment)
{
    const ranges_t *keys = &self->bound->keys;
    uint32_t found = 0;
    uint32_t seen = 0;
    for (uint32_t i = 0, at = 0; i < ranges_count(keys); i++) {
        at = first_entry_from(segment, at, ranges_at(keys, i).from);
        for (uint64_t to = ranges_at(keys, i).to; at < segment->count && segment->keys[at] < to; at++) {
            seen++;
            if (!has_bit(segment->live_bits, segment->offsets[at]))
                continue;
            if (found++ == 0) {
                self->bits = self->bits ? self->bits : must_have(malloc(SPAN_WORDS * sizeof *self->bits));
                memset(self->bits, 0, words_of(segment->span) * sizeof *self->bits);
            }
            flip_bit(self->bits, segment->offsets[at]);
        }
    }
    self->span = segment->span;
    self->has_any = found > 0;
    if (seen - found > segment->count / GONE_PART)
        drop_gone_entries(segment);
    return seen;
}

/* Return the bits of the span's messages that no other scanner is known to have removed. */
static const uint64_t *remaining_bits(const candidates_t *self, queue_t *queue)
{
    const message_index_t *index = self->is_shared ? index_of(queue, self->bound->identifier) : NULL;
    const segment_t *segment = segment_at(index, first_ending_after(index, self->span.from));
    bool is_same = segment && segment->span.from == self->span.from && segment->span.to == self->span.to;
    return is_same ? segment->live_bits : self->bits;
}

range_t candidates_next(candidates_t *self, queue_t *queue, range_t place)
{
    if (place.from < self->span.from || place.from >= self->span.to) {
        segment_t *segment =
            place.to - place.from >= SPAN_LEAST ? segment_for(queue, self->bound->identifier, place.from) : NULL;
        if (!segment)
            return place;
        list_append(&queue->engine->backlog->segments, &segment->link);
        engine_spend_work_budget(queue->engine, ranges_count(&self->bound->keys) + search(self, segment) / WORD_BITS);
    }
    uint64_t end = MIN(place.to, self->span.to);
    if (!self->has_any)
        return (range_t){end, end};
    const uint64_t *mask = remaining_bits(self, queue);
    size_t last = (size_t)(end - self->span.from);
    size_t first = next_bit(self->bits, mask, (size_t)(place.from - self->span.from), last, true);
    return (range_t){self->span.from + first, self->span.from + next_bit(self->bits, mask, first, last, false)};
}

void candidates_forget(candidates_t *self)
{
    free(self->bits);
    self->bits = NULL;
    self->span = (range_t){0};
}

static void note_gone(backlog_state_t *backlog, message_index_t *index, range_t range)
{
    uint32_t at = first_ending_after(index, range.from);
    for (segment_t *segment; (segment = segment_at(index, at)) && segment->span.from < range.to;) {
        size_t end = (size_t)(MIN(range.to, segment->span.to) - segment->span.from);
        for (size_t offset = (size_t)less_or_zero(range.from, segment->span.from); offset < end; offset++)
            if (has_bit(segment->live_bits, offset)) {
                flip_bit(segment->live_bits, offset);
                segment->live--;
            }
        if (segment->live > 0)
            at++;
        else if (!segment_destroy(backlog, segment))
            return;
    }
}

void message_indexes_note_gone(queue_t *queue, range_t range)
{
    LIST_EACH (message_index_t, index, &queue->message_indexes, link)
        note_gone(queue->engine->backlog, index, range);
}

void message_indexes_free(queue_t *queue)
{
    LIST_EACH (message_index_t, index, &queue->message_indexes, link)
        while (segment_destroy(queue->engine->backlog, segment_at(index, 0)))
            continue;
}

static bool segment_is_sound(queue_t *queue, const segment_t *self)
{
    uint32_t live = 0;
    size_t bytes = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        uint64_t position = self->span.from + self->offsets[i];
        const page_t *page = backlog_page_from(queue, position);
        live += has_bit(self->live_bits, self->offsets[i]);
        if ((i > 0 && self->keys[i - 1] > self->keys[i]) ||
            (page && page->position <= position &&
             key_at(page, (uint32_t)(position - page->position), slice_of(self->index->identifier), &bytes) !=
                 self->keys[i]))
            return false;
    }
    uint32_t bit_count = 0;
    for (uint64_t position = self->span.from; position < self->span.to; position++) {
        const page_t *page = backlog_page_from(queue, position);
        bool is_live = has_bit(self->live_bits, (size_t)(position - self->span.from));
        bit_count += is_live;
        if (page && page->position <= position && is_live != (page->marks[position - page->position] != MARK_GONE))
            return false;
    }
    return live > 0 && live == self->live && live == bit_count;
}

bool message_indexes_are_sound(queue_t *queue, uint64_t *memory_p)
{
    LIST_EACH (message_index_t, index, &queue->message_indexes, link) {
        uint64_t end = 0;
        for (uint32_t i = 0; i < index->segments.count; i++) {
            const segment_t *segment = segment_at(index, i);
            if (segment->span.from < end || !segment_is_sound(queue, segment))
                return false;
            end = segment->span.to;
            *memory_p += segment->memory;
        }
    }
    return true;
}
