#include "store/db/reads.h"

#include <endian.h>
#include <stdlib.h>

#include "base/pack.h"

enum { EXCESS_MOST = 4 << 20 };

/* An array that is packed before its length is known. */
typedef struct {
    buffer_t *out;
    size_t start;
    uint32_t count;
} array_t;

/* A scan of one source. Its current head has not been used yet. */
typedef struct {
    source_t source;
    bool valid;
    position_range_t wanted; /* the positions that remain to be read */
    head_t head;
} cursor_t;

static void cursor_next(cursor_t *cursor)
{
    cursor->valid = cursor->source.ops->next(cursor->source.self, &cursor->head);
}

static void cursor_begin(cursor_t *cursor, source_t source, row_scan_t scan)
{
    cursor->source = source;
    cursor->wanted = scan.span;
    source.ops->begin(source.self, &scan);
    cursor_next(cursor);
}

static bool cursor_fetch(const cursor_t *cursor, batch_t batches[HEAD_MAX_PARTS])
{
    return cursor->source.ops->fetch(cursor->source.self, &cursor->head, batches);
}

static array_t array_begin(buffer_t *out)
{
    static const char array32[] = {(char)0xdd, 0, 0, 0, 0};
    array_t array = {out, out->size, 0};
    buffer_append(out, array32, sizeof array32);
    return array;
}

static void array_end(const array_t *array)
{
    uint32_t count = htobe32(array->count);
    if (!array->out->failed)
        memcpy(array->out->data + array->start + 1, &count, sizeof count);
}

static void pack_span(buffer_t *out, position_range_t span)
{
    pack_array(out, 2);
    pack_uint(out, span.from);
    pack_uint(out, span.to);
}

static void pack_time(const reader_t *self, buffer_t *out, int64_t stored_ms)
{
    if (stored_ms == NEVER)
        pack_nil(out);
    else
        pack_int(out, stored_ms < INT64_MIN / 2 ? stored_ms : stored_ms - self->clock_offset_ms);
}

static int64_t scan_now(const reader_t *self, scan_t *fields)
{
    int64_t now_ms = scan_int(fields);
    return MAX(MIN(now_ms, INT64_MAX / 2), INT64_MIN / 2) + self->clock_offset_ms;
}

static void pack_part(const reader_t *self, const head_t *head, const row_part_t *part, const batch_t *batch,
                      buffer_t *out)
{
    row_t row = {head->span.queue, head->span.from + part->index, part->mean_size, {0}, *batch, part->shared_id};
    batch_shift_clock(&row.batch, -self->clock_offset_ms);
    uint16_t delivery_counts[BATCH_MAX_COUNT];
    for (uint32_t i = 0; i < part->count; i++) {
        delivery_counts[i] = htole16(head->delivery_counts[part->index + i]);
        if (delivery_counts[i] != 0)
            row.marks = (slice_t){(const char *)delivery_counts, part->count * sizeof *delivery_counts};
    }
    row_pack(out, &row);
}

static void add_damage(array_t *damaged, position_range_t span)
{
    pack_span(damaged->out, span);
    damaged->count++;
}

static void pack_wanted_parts(const reader_t *self, const cursor_t *cursor, array_t *rows, array_t *damaged)
{
    const head_t *head = &cursor->head;
    batch_t batches[HEAD_MAX_PARTS];
    if (!cursor_fetch(cursor, batches)) {
        add_damage(damaged, head->span);
        return;
    }
    for (uint32_t i = 0; i < head->part_count; i++) {
        const row_part_t *part = &head->parts[i];
        position_range_t span = head_part_span(head, part);
        if (span.from >= cursor->wanted.to || span.to <= cursor->wanted.from || !head_part_is_live(head, part))
            continue;
        if (batches[i].count == 0) {
            add_damage(damaged, span);
        } else {
            pack_part(self, head, part, &batches[i], rows->out);
            rows->count++;
        }
    }
}

/* Fills in a value that is packed before the rows that determine it. */
static void fill_placeholder(buffer_t *out, size_t at, uint64_t value)
{
    value = htobe64(value);
    if (!out->failed)
        memcpy(out->data + at + 1, &value, sizeof value);
}

static size_t pack_placeholder(buffer_t *out)
{
    size_t at = out->size;
    pack_uint(out, UINT64_MAX);
    return at;
}

static void read_rows(const reader_t *self, scan_t *fields, buffer_t *out)
{
    position_range_t wanted = {.queue = scan_uint_up_to(fields, INT64_MAX)};
    wanted.from = scan_uint_up_to(fields, INT64_MAX);
    wanted.to = scan_uint(fields);
    uint64_t bytes = scan_uint(fields);
    /*
     * Rows are read whole and can overshoot the budget. Limit the total, or many queues of large messages would fill
     * memory.
     */
    if (*self->excess > EXCESS_MOST) {
        pack_uint(out, wanted.from);
        pack_array(out, 0);
        pack_array(out, 0);
        return;
    }
    cursor_t cursors[READ_SOURCES];
    for (int i = 0; i < READ_SOURCES; i++)
        cursor_begin(&cursors[i], self->sources[i], (row_scan_t){SCAN_POSITIONS, wanted, .bytes = bytes});

    size_t reached_at = pack_placeholder(out);
    uint64_t reached = wanted.to;
    array_t rows = array_begin(out);
    buffer_t damage = {0};
    array_t damaged = array_begin(&damage);
    while (cursors[0].valid || cursors[1].valid) {
        bool second = !cursors[0].valid || (cursors[1].valid && cursors[1].head.span.from < cursors[0].head.span.from);
        cursor_t *cursor = &cursors[second];
        position_range_t span = cursor->head.span;
        if (rows.count > 0 && out->size - rows.start >= bytes && span.from > wanted.from &&
            span.from >= cursor->wanted.from) {
            reached = span.from;
            break;
        }
        pack_wanted_parts(self, cursor, &rows, &damaged);
        if (cursor->head.intact)
            cursor->wanted.from = span.to;
        cursor_next(cursor);
    }
    *self->excess += less_or_zero(out->size - rows.start, bytes);
    array_end(&rows);
    array_end(&damaged);
    buffer_append(out, damage.data, damage.size);
    out->failed |= damage.failed;
    buffer_free(&damage);
    fill_placeholder(out, reached_at, reached);
}

static bool is_due_before(const head_t *a, const head_t *b)
{
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->span.from < b->span.from;
}

static bool is_placed_before(const head_t *a, const head_t *b)
{
    return a->span.queue != b->span.queue ? a->span.queue < b->span.queue : a->span.from < b->span.from;
}

/* A cursor over the delayed rows of both sources. */
typedef struct {
    cursor_t cursors[READ_SOURCES];
    bool (*is_before)(const head_t *a, const head_t *b);
    cursor_t *current;
} due_walk_t;

static void due_walk_begin(due_walk_t *walk, const reader_t *reader, row_scan_t scan)
{
    walk->is_before = scan.kind == SCAN_DUE_BY_POSITION ? is_placed_before : is_due_before;
    walk->current = NULL;
    for (int i = 0; i < READ_SOURCES; i++)
        cursor_begin(&walk->cursors[i], reader->sources[i], scan);
}

static const head_t *due_walk_next(due_walk_t *walk)
{
    cursor_t *cursors = walk->cursors, *cursor = walk->current;
    if (cursor)
        cursor_next(cursor);
    bool second = !cursors[0].valid || (cursors[1].valid && walk->is_before(&cursors[1].head, &cursors[0].head));
    walk->current = &cursors[second];
    return walk->current->valid ? &walk->current->head : NULL;
}

/* Whether reading in order of due time is safe: no row beyond the budget has a message that must come earlier. */
static bool can_go_by_due_time(const reader_t *self, int64_t now_ms, uint64_t bytes)
{
    due_walk_t walk;
    due_walk_begin(&walk, self, (row_scan_t){SCAN_DUE_BY_TIME, .now_ms = now_ms});
    int64_t latest_ms = INT64_MIN;
    uint64_t size = 0;
    for (const head_t *head; (head = due_walk_next(&walk)) && head->due_ms <= now_ms; size += head_read_size(head)) {
        if (size > 0 && size >= bytes)
            return latest_ms < head->due_ms;
        for (const row_part_t *part = head->parts; part < head->parts + head->part_count; part++)
            if (part->time_ms > head->due_ms && part->time_ms <= now_ms)
                latest_ms = MAX(latest_ms, part->time_ms);
    }
    return true;
}

/* A packed row that awaits sorting. */
typedef struct {
    int64_t due_ms;
    uint64_t position;
    size_t offset;
    size_t size;
} due_row_t;

static int compare_due_rows(const void *left, const void *right)
{
    const due_row_t *a = left, *b = right;
    if (a->due_ms != b->due_ms)
        return a->due_ms < b->due_ms ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* Treats the parts that are not due as settled, to save reading their shared bodies. Returns their earliest time. */
static int64_t hide_later_parts(head_t *head, int64_t now_ms)
{
    int64_t next_ms = NEVER;
    for (const row_part_t *part = head->parts; part < head->parts + head->part_count; part++) {
        if (part->time_ms <= now_ms || !head_part_is_live(head, part))
            continue;
        next_ms = MIN(next_ms, part->time_ms);
        head_settle_part(head, part);
    }
    return next_ms;
}

/* Returns the earliest due time among the parts that were not packed. */
static int64_t pack_due_parts(const reader_t *self, cursor_t *cursor, int64_t now_ms, buffer_t *packed, buffer_t *list)
{
    const head_t *head = &cursor->head;
    batch_t batches[HEAD_MAX_PARTS];
    int64_t next_ms = hide_later_parts(&cursor->head, now_ms);
    if (!cursor_fetch(cursor, batches))
        return NEVER;
    for (uint32_t i = 0; i < head->part_count; i++) {
        const row_part_t *part = &head->parts[i];
        if (!head_part_is_live(head, part) || batches[i].count == 0)
            continue;
        due_row_t row = {part->time_ms, head->span.from + part->index, packed->size, 0};
        pack_part(self, head, part, &batches[i], packed);
        row.size = packed->size - row.offset;
        buffer_append(list, &row, sizeof row);
    }
    return next_ms;
}

/* When many rows are overdue, strict due-time order could read a whole row again for each message in it. */
static void read_due(const reader_t *self, scan_t *fields, buffer_t *out)
{
    int64_t now_ms = scan_now(self, fields);
    uint64_t bytes = scan_uint(fields), size = 0;
    bool by_position = !can_go_by_due_time(self, now_ms, bytes);
    int64_t next_ms = by_position ? now_ms : NEVER;
    buffer_t packed = {0}, list = {0};
    due_walk_t walk;
    due_walk_begin(
        &walk, self,
        (row_scan_t){by_position ? SCAN_DUE_BY_POSITION : SCAN_DUE_BY_TIME, .now_ms = now_ms, .bytes = bytes});
    for (const head_t *head; (head = due_walk_next(&walk));) {
        if (head->due_ms > now_ms || (size > 0 && size >= bytes)) {
            next_ms = MIN(next_ms, head->due_ms);
            break;
        }
        size += head_read_size(head);
        int64_t rest_ms = pack_due_parts(self, walk.current, now_ms, &packed, &list);
        next_ms = MIN(next_ms, rest_ms);
    }
    out->failed |= packed.failed || list.failed;
    due_row_t *rows = (due_row_t *)(void *)list.data;
    size_t count = out->failed ? 0 : list.size / sizeof *rows;
    if (count > 1)
        qsort(rows, count, sizeof *rows, compare_due_rows);
    pack_time(self, out, next_ms);
    pack_array(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        buffer_append(out, packed.data + rows[i].offset, rows[i].size);
    buffer_free(&packed);
    buffer_free(&list);
}

static void read_expired_queues(const reader_t *self, scan_t *fields, buffer_t *out)
{
    int64_t now_ms = scan_now(self, fields), next_ms = NEVER, found[READ_SOURCES];
    for (int i = 0; i < READ_SOURCES; i++) {
        source_t source = self->sources[i];
        int64_t expiry_ms = source.ops->first_expiry_after(source.self, now_ms);
        next_ms = MIN(next_ms, expiry_ms);
        found[i] = source.ops->expired_queue(source.self, 0, now_ms);
    }
    pack_time(self, out, next_ms);
    array_t queues = array_begin(out);
    for (int64_t queue; (queue = MIN(found[0], found[1])) != NEVER; queues.count++) {
        pack_int(out, queue);
        for (int i = 0; i < READ_SOURCES; i++)
            if (found[i] == queue)
                found[i] = self->sources[i].ops->expired_queue(self->sources[i].self, queue + 1, now_ms);
    }
    array_end(&queues);
}

/* The range from the row's first expired message to its last. Adds the row's other batches to `unexpired`. */
static position_range_t expired_span(const head_t *head, int64_t now_ms, uint64_t *unexpired)
{
    position_range_t span = {head->span.queue, head->span.to, head->span.to};
    for (const row_part_t *part = head->parts; part < head->parts + head->part_count; part++) {
        *unexpired += part->time_ms > now_ms;
        if (part->time_ms > now_ms || !head_part_is_live(head, part))
            continue;
        span.from = MIN(span.from, head->span.from + part->index);
        span.to = head->span.from + part->index + part->count;
    }
    return span;
}

static void read_expired(const reader_t *self, scan_t *fields, buffer_t *out)
{
    uint64_t queue = scan_uint_up_to(fields, INT64_MAX);
    int64_t now_ms = scan_now(self, fields);
    uint64_t most = scan_uint(fields);
    uint64_t unexpired = 0;
    array_t spans = array_begin(out);
    for (int i = 0; i < READ_SOURCES; i++) {
        cursor_t cursor;
        cursor_begin(&cursor, self->sources[i], (row_scan_t){SCAN_EXPIRED, .span.queue = queue, .now_ms = now_ms});
        for (; spans.count < most && cursor.valid; cursor_next(&cursor), spans.count++)
            pack_span(out, expired_span(&cursor.head, now_ms, &unexpired));
    }
    array_end(&spans);
    pack_uint(out, unexpired);
}

static void read_record(const reader_t *self, scan_t *fields, buffer_t *out)
{
    record_kind_t kind = (record_kind_t)scan_uint_up_to(fields, UINT8_MAX);
    slice_t key = scan_bin(fields);
    slice_t value =
        self->sources[0].ops->find_record(self->sources[0].self, kind, key, clock_boot_ms() + self->clock_offset_ms);
    if (value.data)
        pack_bin(out, value.data, value.size);
    else
        pack_nil(out);
}

static const struct {
    void (*answer)(const reader_t *self, scan_t *fields, buffer_t *out);
    uint32_t result_count;
} handlers[] = {
    [READ_ROWS] = {read_rows, 3},
    [READ_DUE] = {read_due, 2},
    [READ_EXPIRED_QUEUES] = {read_expired_queues, 2},
    [READ_EXPIRED] = {read_expired, 2},
    [READ_RECORD] = {read_record, 1},
};

zjms_err_t reader_answer(const reader_t *self, slice_t reads, buffer_t *results)
{
    bool malformed = false;
    reader_t reader = *self;
    reader.excess = &(uint64_t){0};
    for (scan_t all = scan_of(reads); scan_more(&all) && !malformed;) {
        scan_t fields = scan_of(scan_skip(&all, 1));
        scan_fields(&fields, 2);
        uint64_t type = scan_uint_up_to(&fields, COUNT_OF(handlers) - 1);
        slice_t tag = scan_skip(&fields, 1);
        if (handlers[type].answer) {
            pack_array(results, 2 + handlers[type].result_count);
            pack_uint(results, type);
            buffer_append(results, tag.data, tag.size);
            handlers[type].answer(&reader, &fields, results);
        }
        malformed = fields.failed || !handlers[type].answer;
    }
    for (int i = 0; i < READ_SOURCES; i++)
        self->sources[i].ops->finish(self->sources[i].self);
    if (malformed)
        return error_set(ZJMS_EINVAL, "the store was given a malformed read");
    return results->failed ? error_no_memory() : ZJMS_OK;
}
