/* A simulated store: the simplest one that keeps the contract of wire/change.h. */
#include "sim/world.h"

typedef struct {
    row_t row;
    char *bytes;
    uint8_t *marks;
} stored_row_t;

typedef struct {
    uint64_t kind;
    buffer_t key;
    buffer_t value;
} stored_record_t;

static stored_row_t *row_at(const disk_t *self, uint32_t index)
{
    return DEQUE_AT(stored_row_t, &self->rows, index);
}

static stored_record_t *record_at(const disk_t *self, uint32_t index)
{
    return DEQUE_AT(stored_record_t, &self->records, index);
}

static unsigned mark_at(const stored_row_t *stored, size_t index)
{
    return stored->marks[2 * index] | (unsigned)stored->marks[2 * index + 1] << 8;
}

static uint32_t live_count(const stored_row_t *stored)
{
    uint32_t count = 0;
    for (size_t i = 0; i < stored->row.batch.count; i++)
        count += mark_at(stored, i) != MARK_GONE;
    return count;
}

static void erase_row(disk_t *self, uint32_t index)
{
    free(row_at(self, index)->bytes);
    free(row_at(self, index)->marks);
    DEQUE_ERASE(stored_row_t, &self->rows, index, 1);
}

static totals_t *counter_of(disk_t *self, uint64_t queue)
{
    for (uint32_t i = 0; i < self->counters.count; i++)
        if (DEQUE_AT(totals_t, &self->counters, i)->queue == queue)
            return DEQUE_AT(totals_t, &self->counters, i);
    totals_t *totals = DEQUE_INSERT(totals_t, &self->counters, 0);
    *totals = (totals_t){.queue = queue};
    return totals;
}

static void put(disk_t *self, slice_t packed)
{
    stored_row_t stored = {.bytes = memcpy(must_have(malloc(packed.size)), packed.data, packed.size)};
    scan_t scan = scan_of((slice_t){stored.bytes, packed.size});
    row_t *row = &stored.row;
    if (!row_scan(&scan, row))
        abort();
    stored.marks = must_have(calloc(row->batch.count, 2));
    if (row->marks.data)
        memcpy(stored.marks, row->marks.data, row->marks.size);
    row->marks = (slice_t){(const char *)stored.marks, 2 * (size_t)row->batch.count};
    totals_t *totals = counter_of(self, row->queue);
    if (row->batch.envelope.persistent)
        totals->next_counter = MAX(totals->next_counter, (row->position & POSITION_COUNTER_MASK) + row->batch.count);
    uint32_t index = self->rows.count;
    while (index > 0 && row_at(self, index - 1)->row.position > row->position)
        index--;
    *DEQUE_INSERT(stored_row_t, &self->rows, index) = stored;
}

/* Each row has its own bytes here. The rows that have an id must agree on them, as a real store keeps only the first.
 */
static void put_shared(disk_t *self, scan_t *fields)
{
    shared_put_t shared;
    if (!shared_put_scan(fields, &shared))
        abort();
    buffer_t given = {0}, packed = {0};
    batch_pack(&given, &shared.batch);
    for (uint32_t i = 0; i < self->rows.count; i++) {
        if (row_at(self, i)->row.shared_id != shared.id)
            continue;
        buffer_clear(&packed);
        batch_pack(&packed, &row_at(self, i)->row.batch);
        if (!slice_equals(buffer_slice(&packed), buffer_slice(&given)))
            abort();
    }
    scan_t places = scan_of(shared.places);
    for (row_place_t place = {0}; row_place_scan(&places, &place);) {
        buffer_clear(&packed);
        row_pack(&packed, &(row_t){place.queue, place.position, shared.mean_size, {0}, shared.batch, shared.id});
        put(self, buffer_slice(&packed));
    }
    if (places.failed)
        abort();
    buffer_free(&given);
    buffer_free(&packed);
}

static void mark(disk_t *self, scan_t *fields, bool is_gone)
{
    uint64_t queue = scan_uint(fields);
    bool persistent = scan_bool(fields);
    uint64_t from = scan_uint(fields);
    uint64_t to = scan_uint(fields);
    unsigned count = is_gone ? MARK_GONE : (unsigned)scan_uint(fields);
    for (uint32_t i = self->rows.count; i-- > 0;) {
        stored_row_t *stored = row_at(self, i);
        const row_t *row = &stored->row;
        if (row->queue != queue || row->batch.envelope.persistent != persistent || row->position >= to)
            continue;
        for (uint64_t k = less_or_zero(from, row->position); k < MIN(row->batch.count, to - row->position); k++) {
            unsigned raised = MAX(mark_at(stored, k), count);
            stored->marks[2 * k] = (uint8_t)raised;
            stored->marks[2 * k + 1] = (uint8_t)(raised >> 8);
        }
        if (row->position + row->batch.count > from && live_count(stored) == 0)
            erase_row(self, i);
    }
}

static void erase_record(disk_t *self, uint32_t index)
{
    buffer_free(&record_at(self, index)->key);
    buffer_free(&record_at(self, index)->value);
    DEQUE_ERASE(stored_record_t, &self->records, index, 1);
}

static void set(disk_t *self, scan_t *fields, bool has_value)
{
    stored_record_t record = {.kind = scan_uint(fields)};
    slice_t key = scan_bin(fields);
    for (uint32_t i = self->records.count; i-- > 0;)
        if (record_at(self, i)->kind == record.kind && slice_equals(buffer_slice(&record_at(self, i)->key), key))
            erase_record(self, i);
    if (!has_value)
        return;
    slice_t value = scan_bin(fields);
    buffer_append(&record.key, key.data, key.size);
    buffer_append(&record.value, value.data, value.size);
    *DEQUE_INSERT(stored_record_t, &self->records, self->records.count) = record;
}

void disk_apply(disk_t *self, slice_t changes)
{
    for (scan_t scan = scan_of(changes); scan_more(&scan);) {
        uint32_t count = scan_fields(&scan, 1);
        uint64_t change = scan_uint(&scan);
        scan_t fields = scan_of(scan_skip(&scan, count));
        if (change == CHANGE_PUT) {
            put(self, scan_rest(&fields));
        } else if (change == CHANGE_PUT_SHARED) {
            put_shared(self, &fields);
        } else if (change == CHANGE_SETTLE || change == CHANGE_MARK) {
            mark(self, &fields, change == CHANGE_SETTLE);
        } else if (change == CHANGE_DROP) {
            uint64_t queue = scan_uint(&fields);
            for (uint32_t i = self->rows.count; i-- > 0;)
                if (row_at(self, i)->row.queue == queue)
                    erase_row(self, i);
        } else {
            set(self, &fields, change == CHANGE_SET);
        }
        if (scan.failed || fields.failed)
            abort();
    }
}

/* Each read_ function packs a list into `list`, and returns its length and the value that precedes it in the result. */
typedef struct {
    buffer_t list;
    uint32_t count;
    int64_t first;
} found_t;

/* The real store keeps neighbours of one persistence together, so it returns some beyond a row of the other kind. */
static void read_rows(const disk_t *self, scan_t *fields, found_t *found)
{
    enum { NEIGHBOURS = 64 };
    uint64_t queue = scan_uint(fields);
    uint64_t from = scan_uint(fields);
    uint64_t to = scan_uint(fields);
    uint64_t bytes = scan_uint(fields);
    uint64_t reached = to;
    buffer_t lists[2] = {{0}};
    const row_t *last = NULL;
    bool has_passed_other_kind = false;
    for (uint32_t i = 0; i < self->rows.count; i++) {
        const row_t *row = &row_at(self, i)->row;
        bool persistent = row->batch.envelope.persistent;
        if (row->queue != queue || row->position >= to || row->position + row->batch.count <= from)
            continue;
        if (last && persistent == last->batch.envelope.persistent && !has_passed_other_kind)
            break;
        has_passed_other_kind = last != NULL;
        if (last && (persistent != last->batch.envelope.persistent || row->position >= reached + NEIGHBOURS))
            continue;
        row_pack(&lists[persistent], row);
        found->count++;
        if (!last && lists[0].size + lists[1].size >= bytes) {
            reached = MIN(row->position + row->batch.count, to);
            last = row;
        }
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        buffer_append(&found->list, lists[i].data, lists[i].size);
        buffer_free(&lists[i]);
    }
    found->first = (int64_t)reached;
}

static void read_timed(const disk_t *self, uint64_t read, scan_t *fields, found_t *found)
{
    uint64_t queue = read == READ_EXPIRED ? scan_uint(fields) : 0;
    int64_t now_ms = scan_int(fields);
    ranges_t queues = {0};
    found->first = NEVER;
    for (uint32_t i = 0; i < self->rows.count; i++) {
        const row_t *row = &row_at(self, i)->row;
        int64_t at_ms = read == READ_DUE ? row->batch.due_ms : row->batch.expires_ms;
        if ((position_level(row->position) == LEVEL_DELAYED) != (read == READ_DUE) || (queue && row->queue != queue))
            continue;
        if (at_ms > now_ms) {
            found->first = MIN(found->first, at_ms);
            continue;
        }
        if (read == READ_EXPIRED_QUEUES && ranges_contain(&queues, row->queue))
            continue;
        found->count++;
        ranges_add(&queues, row->queue, row->queue + 1);
        if (read == READ_DUE) {
            row_pack(&found->list, row);
        } else if (read == READ_EXPIRED_QUEUES) {
            pack_uint(&found->list, row->queue);
        } else {
            pack_array(&found->list, 2);
            pack_uint(&found->list, row->position);
            pack_uint(&found->list, row->position + row->batch.count);
        }
    }
    ranges_free(&queues);
}

static void read_record(const disk_t *self, command_t *read, buffer_t *results)
{
    uint64_t kind = scan_uint(&read->fields);
    slice_t key = scan_bin(&read->fields);
    command_pack(results, READ_RECORD, read->request, 1);
    for (uint32_t i = 0; i < self->records.count; i++) {
        const stored_record_t *record = record_at(self, i);
        if (record->kind == kind && slice_equals(buffer_slice(&record->key), key)) {
            pack_bin(results, record->value.data, record->value.size);
            return;
        }
    }
    pack_nil(results);
}

void disk_read(disk_t *self, slice_t reads, buffer_t *results)
{
    command_t read;
    for (scan_t scan = scan_of(reads); scan_more(&scan) && command_scan(&scan, &read);) {
        found_t found = {0};
        if (read.verb == READ_RECORD) {
            read_record(self, &read, results);
            continue;
        }
        if (read.verb == READ_ROWS)
            read_rows(self, &read.fields, &found);
        else
            read_timed(self, read.verb, &read.fields, &found);
        command_pack(results, (unsigned)read.verb, read.request,
                     read.verb == READ_ROWS      ? 3
                     : read.verb == READ_EXPIRED ? 1
                                                 : 2);
        if (read.verb != READ_EXPIRED && found.first == NEVER)
            pack_nil(results);
        else if (read.verb != READ_EXPIRED)
            pack_int(results, found.first);
        pack_array(results, found.count);
        buffer_append(results, found.list.data, found.list.size);
        if (read.verb == READ_ROWS)
            pack_array(results, 0);
        buffer_free(&found.list);
    }
}

void disk_reopen(disk_t *self)
{
    for (uint32_t i = self->rows.count; i-- > 0;)
        if (!row_at(self, i)->row.batch.envelope.persistent)
            erase_row(self, i);
}

void disk_restore_records(disk_t *self, engine_t *engine)
{
    for (record_kind_t kind = RECORD_ENGINE; kind <= RECORD_LAST_VALUE; kind++) {
        for (uint32_t i = 0; i < self->records.count; i++) {
            const stored_record_t *record = record_at(self, i);
            if (record->kind == kind && engine_restore_record(engine, kind, buffer_slice(&record->key),
                                                              buffer_slice(&record->value)) != ZJMS_OK)
                abort();
        }
    }
}

totals_t disk_totals(const disk_t *self, uint64_t queue)
{
    totals_t totals = {.queue = queue};
    for (uint32_t i = 0; i < self->rows.count; i++) {
        const row_t *row = &row_at(self, i)->row;
        uint64_t live = row->queue == queue ? live_count(row_at(self, i)) : 0;
        totals.count += live;
        totals.delayed += position_level(row->position) == LEVEL_DELAYED ? live : 0;
        totals.bytes += live * row->mean_size;
    }
    return totals;
}

void disk_restore_totals(disk_t *self, engine_t *engine)
{
    for (uint32_t i = 0; i < self->counters.count; i++) {
        const totals_t *counter = DEQUE_AT(totals_t, &self->counters, i);
        totals_t totals = disk_totals(self, counter->queue);
        totals.next_counter = counter->next_counter;
        engine_restore_totals(engine, &totals);
    }
}

uint64_t disk_message_count(const disk_t *self)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < self->rows.count; i++)
        count += live_count(row_at(self, i));
    return count;
}

uint64_t disk_message_bytes(const disk_t *self)
{
    uint64_t bytes = 0;
    ranges_t shared = {0};
    for (uint32_t i = 0; i < self->rows.count; i++) {
        const row_t *row = &row_at(self, i)->row;
        bytes += ranges_contain(&shared, row->shared_id) ? 0 : row->batch.messages.size;
        if (row->shared_id != 0)
            ranges_add(&shared, row->shared_id, row->shared_id + 1);
    }
    ranges_free(&shared);
    return bytes;
}

void disk_free(disk_t *self)
{
    while (self->rows.count > 0)
        erase_row(self, 0);
    while (self->records.count > 0)
        erase_record(self, 0);
    deque_free(&self->rows);
    deque_free(&self->records);
    deque_free(&self->counters);
}
