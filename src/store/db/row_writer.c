#include "store/db/row_writer.h"

#include "store/util/checksum.h"

void row_writer_flush(row_writer_t *self)
{
    head_t *head = &self->head;
    if (head->part_count > 0 && head_live(head).count > 0) {
        head->size = (int64_t)self->body.size;
        head->body_checksum = checksum_bytes(0, buffer_slice(&self->body));
        self->insert(self->user, head, &self->body);
    }
    head->part_count = 0;
    buffer_clear(&self->body);
    self->shared_size = 0;
}

void row_writer_close(row_writer_t *self)
{
    row_writer_flush(self);
    buffer_free(&self->body);
}

static bool has_room(const head_t *head, position_range_t span, uint64_t total_size)
{
    return head->part_count < HEAD_MAX_PARTS && span.queue == head->span.queue && span.from >= head->span.to &&
           span.to - head->span.from <= BATCH_MAX_COUNT &&
           position_level(span.from) == position_level(head->span.from) && total_size <= BATCH_TARGET_SIZE;
}

bool row_writer_fits(const row_writer_t *self, position_range_t span, size_t size)
{
    return self->head.part_count > 0 && span.to <= self->limit &&
           has_room(&self->head, span, self->body.size + self->shared_size + size);
}

/*
 * `batch` is NULL for a reference. Returns where the part's delivery counts go, or NULL if it is already stored, as it
 * may be during a replay.
 */
static uint16_t *add_part(row_writer_t *self, position_range_t span, row_part_t part, const batch_t *batch)
{
    head_t *head = &self->head;
    part.count = (uint16_t)(span.to - span.from);
    if (self->note)
        self->note(self->user, span);
    if (!row_writer_fits(self, span, batch ? batch->messages.size : (size_t)row_part_size(&part))) {
        row_writer_flush(self);
        self->limit = self->find_limit ? self->find_limit(self->user, span) : UINT64_MAX;
        head->span = span;
        head->count = head->part_count = 0;
        if (span.to > self->limit)
            return NULL;
    }
    part.index = (uint16_t)(span.from - head->span.from);
    while (head->count < part.index)
        head->delivery_counts[head->count++] = MARK_GONE;
    head->count += part.count;
    head->span.to = span.to;
    if (batch) {
        part.time_ms = row_part_time(span.from, batch);
        batch_pack(&self->body, batch);
    } else {
        self->shared_size += row_part_size(&part);
    }
    head->parts[head->part_count++] = part;
    return head->delivery_counts + part.index;
}

uint16_t *row_writer_refer(row_writer_t *self, position_range_t span, row_part_t part)
{
    uint16_t *delivery_counts = add_part(self, span, part, NULL);
    if (delivery_counts)
        memset(delivery_counts, 0, (size_t)(span.to - span.from) * sizeof *delivery_counts);
    return delivery_counts;
}

uint16_t *row_writer_put(row_writer_t *self, const row_t *row)
{
    const uint8_t *given = (const uint8_t *)row->marks.data;
    uint16_t *delivery_counts =
        add_part(self, (position_range_t){row->queue, row->position, row->position + row->batch.count},
                 (row_part_t){.mean_size = row->mean_size}, &row->batch);
    for (size_t i = 0; delivery_counts && i < row->batch.count; i++)
        delivery_counts[i] = given ? (uint16_t)(given[2 * i] | given[2 * i + 1] << 8) : 0;
    return delivery_counts;
}

/* Writes one range of a stored row's messages, starting at `index`. With no batch, it is a reference. */
static void put_stored(row_writer_t *self, const head_t *head, uint32_t index, const row_part_t *part,
                       const batch_t *batch)
{
    uint64_t from = head->span.from + index;
    uint32_t count = batch ? batch->count : part->count;
    uint16_t *delivery_counts = add_part(self, (position_range_t){head->span.queue, from, from + count}, *part, batch);
    if (delivery_counts)
        memcpy(delivery_counts, head->delivery_counts + index, count * sizeof *delivery_counts);
}

void row_writer_copy(row_writer_t *self, const head_t *head, const batch_t *batches)
{
    for (uint32_t i = 0; i < head->part_count; i++)
        put_stored(self, head, head->parts[i].index, &head->parts[i],
                   head->parts[i].shared_id == 0 ? &batches[i] : NULL);
}

bool row_can_be_extended(const head_t *head, position_range_t span, row_part_t reference)
{
    /* Nothing more comes due from a row once one of its bodies is found damaged. */
    if (position_level(span.from) == LEVEL_DELAYED)
        return false;
    return head->intact && head->size == 0 && has_room(head, span, head_read_size(head) + row_part_size(&reference));
}

void row_writer_reopen(row_writer_t *self, const head_t *head)
{
    for (uint32_t i = 0; i < head->part_count; i++)
        if (head_reference(head, i) != 0)
            put_stored(self, head, head->parts[i].index, &head->parts[i], NULL);
}

static void put_live_ranges(row_writer_t *writer, const head_t *head, const row_part_t *part, const batch_t *whole)
{
    const uint16_t *delivery_counts = head->delivery_counts + part->index;
    scan_t messages = scan_of(whole->messages);
    for (uint32_t from = 0, to = 0; from < part->count; from = to) {
        bool gone = delivery_counts[from] == MARK_GONE;
        while (to < part->count && (delivery_counts[to] == MARK_GONE) == gone)
            to++;
        batch_t batch = *whole;
        batch.envelope.sequence += from;
        batch.count = to - from;
        batch.messages = scan_skip(&messages, batch.count);
        if (!gone)
            put_stored(writer, head, part->index + from, part, &batch);
    }
}

void row_writer_copy_live(row_writer_t *self, const sparse_row_t *row)
{
    const head_t *head = &row->head;
    for (uint32_t i = 0; i < head->part_count; i++)
        if (head->parts[i].shared_id == 0)
            put_live_ranges(self, head, &head->parts[i], &row->batches[i]);
        else if (head_reference(head, i) != 0)
            put_stored(self, head, head->parts[i].index, &head->parts[i], NULL);
}

static bool scan_divisible(scan_t *bytes, const row_part_t *part, batch_t *batch)
{
    if (!batch_scan(bytes, batch) || batch->count != part->count)
        return false;
    scan_t messages = scan_of(batch->messages);
    scan_skip(&messages, batch->count);
    return !messages.failed && !scan_more(&messages);
}

bool sparse_row_load(sparse_row_t *self, const head_t *head, const batch_t *batches)
{
    bool gains = head_body_is_sparse(head);
    self->head = *head;
    buffer_clear(&self->bytes);
    for (uint32_t i = 0; i < head->part_count; i++) {
        uint64_t id = head->parts[i].shared_id, most_references = head_most_references(head, i);
        if (id == 0) {
            batch_pack(&self->bytes, &batches[i]);
        } else if (most_references > 0 && self->take_shared(self->user, id, most_references, &self->bytes)) {
            self->head.parts[i].shared_id = 0;
            gains = true;
        }
    }
    scan_t bytes = scan_of(buffer_slice(&self->bytes));
    for (uint32_t i = 0; i < head->part_count && gains; i++)
        if (self->head.parts[i].shared_id == 0 && !scan_divisible(&bytes, &head->parts[i], &self->batches[i]))
            return false;
    return gains && !self->bytes.failed;
}
