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
}

void row_writer_close(row_writer_t *self)
{
    row_writer_flush(self);
    buffer_free(&self->body);
}

bool row_writer_fits(const row_writer_t *self, position_range_t span, size_t size)
{
    const head_t *head = &self->head;
    return head->part_count > 0 && head->part_count < HEAD_MAX_PARTS && span.queue == head->span.queue &&
           span.from >= head->span.to && span.to <= self->limit && span.to - head->span.from <= BATCH_MAX_COUNT &&
           position_level(span.from) == position_level(head->span.from) && self->body.size + size <= BATCH_TARGET_SIZE;
}

/* Returns where the batch's delivery counts go, or NULL if it is already stored, as it may be during a replay. */
static uint16_t *add_part(row_writer_t *self, position_range_t span, uint32_t mean_size, const batch_t *batch)
{
    head_t *head = &self->head;
    if (self->note)
        self->note(self->user, span);
    if (!row_writer_fits(self, span, batch->messages.size)) {
        row_writer_flush(self);
        self->limit = self->find_limit ? self->find_limit(self->user, span) : UINT64_MAX;
        head->span = span;
        head->count = head->part_count = 0;
        if (span.to > self->limit)
            return NULL;
    }
    uint16_t index = (uint16_t)(span.from - head->span.from);
    while (head->count < index)
        head->delivery_counts[head->count++] = MARK_GONE;
    head->count += batch->count;
    head->span.to = span.to;
    int64_t time_ms = position_level(span.from) == LEVEL_DELAYED ? batch->due_ms : batch->expires_ms;
    head->parts[head->part_count++] = (row_part_t){index, (uint16_t)batch->count, mean_size, time_ms};
    batch_pack(&self->body, batch);
    return head->delivery_counts + index;
}

uint16_t *row_writer_put(row_writer_t *self, const row_t *row)
{
    const uint8_t *given = (const uint8_t *)row->marks.data;
    uint16_t *delivery_counts =
        add_part(self, (position_range_t){row->queue, row->position, row->position + row->batch.count}, row->mean_size,
                 &row->batch);
    for (size_t i = 0; delivery_counts && i < row->batch.count; i++)
        delivery_counts[i] = given ? (uint16_t)(given[2 * i] | given[2 * i + 1] << 8) : 0;
    return delivery_counts;
}

/* Writes one range of a stored row's messages, starting at `index`. */
static void put_stored(row_writer_t *self, const head_t *head, uint32_t index, uint32_t mean_size, const batch_t *batch)
{
    uint64_t from = head->span.from + index;
    uint16_t *delivery_counts =
        add_part(self, (position_range_t){head->span.queue, from, from + batch->count}, mean_size, batch);
    if (delivery_counts)
        memcpy(delivery_counts, head->delivery_counts + index, batch->count * sizeof *delivery_counts);
}

void row_writer_copy(row_writer_t *self, const head_t *head, const batch_t *batches)
{
    for (uint32_t i = 0; i < head->part_count; i++)
        put_stored(self, head, head->parts[i].index, head->parts[i].mean_size, &batches[i]);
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
            put_stored(writer, head, part->index + from, part->mean_size, &batch);
    }
}

void row_writer_copy_live(row_writer_t *self, const head_t *head, const batch_t *batches)
{
    for (uint32_t i = 0; i < head->part_count; i++)
        put_live_ranges(self, head, &head->parts[i], &batches[i]);
}

bool row_can_be_split(const head_t *head, const batch_t *batches)
{
    for (uint32_t i = 0; i < head->part_count; i++) {
        scan_t messages = scan_of(batches[i].messages);
        scan_skip(&messages, batches[i].count);
        if (messages.failed || scan_more(&messages))
            return false;
    }
    return true;
}
