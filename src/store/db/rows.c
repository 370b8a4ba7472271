#include "store/db/rows.h"

#include "store/db/totals.h"
#include "store/util/checksum.h"

/* Finds the first intact head that overlaps `span`. Damaged heads are skipped, so they are never changed. */
static bool find_head(database_t *database, position_range_t span, head_t *head)
{
    bool found;
    sqlite3_stmt *query = head_seek(database, span.queue, span.from);
    while ((found = head_next(database, query, head)) && !head->intact)
        head_report_damage(database, head->span);
    sqlite3_reset(query);
    return found && head->span.queue == span.queue && head->span.from < span.to && head->span.to > span.from;
}

static position_range_t rest_of_queue(position_range_t span)
{
    return (position_range_t){span.queue, span.from, UINT64_MAX};
}

static void count_change(database_t *database, position_range_t span, live_t before, live_t after)
{
    totals_add(database, span.queue, span.from, (int64_t)after.count - before.count,
               (int64_t)(after.bytes - before.bytes));
}

void rows_count(database_t *database, const head_t *head)
{
    count_change(database, head->span, (live_t){0}, head_live(head));
}

static void insert(database_t *database, head_t *head, const buffer_t *packed)
{
    if (packed->failed) {
        database_fail(database, error_no_memory());
        return;
    }
    slice_t body = buffer_slice(packed);
    database_run(database, "INSERT INTO bodies (run) VALUES (?)", PARAMETERS(BLOB(body)));
    head->body = sqlite3_last_insert_rowid(database->handle);
    head->size = (int64_t)body.size;
    head->body_checksum = checksum_bytes(0, body);
    if (head_insert(database, head))
        rows_count(database, head);
    else
        database_run(database, "DELETE FROM bodies WHERE id = ?1", PARAMETERS(NUMBER(head->body)));
}

void row_writer_flush(row_writer_t *self)
{
    if (self->head.part_count > 0 && head_live(&self->head).count > 0)
        insert(self->database, &self->head, &self->body);
    self->head.part_count = 0;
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
    totals_note_position(self->database, span.queue, span.to - 1);
    if (!row_writer_fits(self, span, batch->messages.size)) {
        row_writer_flush(self);
        self->limit = find_head(self->database, rest_of_queue(span), head) ? head->span.from : UINT64_MAX;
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

void row_writer_put(row_writer_t *self, const row_t *row)
{
    const uint8_t *given = (const uint8_t *)row->marks.data;
    uint16_t *delivery_counts =
        add_part(self, (position_range_t){row->queue, row->position, row->position + row->batch.count}, row->mean_size,
                 &row->batch);
    for (size_t i = 0; delivery_counts && i < row->batch.count; i++)
        delivery_counts[i] = given ? (uint16_t)(given[2 * i] | given[2 * i + 1] << 8) : 0;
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

void rows_copy(database_t *database, const head_t *head, const batch_t *batches)
{
    row_writer_t writer = {.database = database};
    for (uint32_t i = 0; i < head->part_count; i++)
        put_stored(&writer, head, head->parts[i].index, head->parts[i].mean_size, &batches[i]);
    row_writer_close(&writer);
}

void count_updater_flush(count_updater_t *self)
{
    head_t *head = &self->head;
    self->known = (position_range_t){0};
    if (!self->is_changed)
        return;
    self->is_changed = false;
    live_t live = head_live(head);
    count_change(self->database, head->span, self->stored, live);
    if (live.count == 0)
        head_delete(self->database, head);
    else
        head_save_delivery_counts(self->database, head);
}

bool count_updater_reaches(const count_updater_t *self, position_range_t span)
{
    return span.queue == self->known.queue && span.from >= self->known.from && span.from < self->known.to;
}

static void seek(count_updater_t *self, position_range_t span)
{
    head_t *head = &self->head;
    count_updater_flush(self);
    self->known = rest_of_queue(span);
    self->has_head = find_head(self->database, self->known, head);
    if (!self->has_head)
        return;
    self->known.to = head->span.to;
    self->stored = head_live(head);
    self->has_head = !positions_overlap(&self->database->damaged, head->span);
}

void count_updater_raise(count_updater_t *self, position_range_t *span, uint16_t delivery_count)
{
    head_t *head = &self->head;
    if (!count_updater_reaches(self, *span))
        seek(self, *span);
    uint64_t to = MIN(span->to, self->known.to);
    for (uint64_t at = MAX(span->from, head->span.from); self->has_head && at < to; at++) {
        uint16_t *old = &head->delivery_counts[at - head->span.from];
        self->is_changed = self->is_changed || *old < delivery_count;
        *old = MAX(*old, delivery_count);
    }
    span->from = to;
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

/* Returns false if the row's batches are damaged or cannot be split into messages. */
static bool split_row(database_t *database, const head_t *head, buffer_t *copy)
{
    batch_t batches[HEAD_MAX_PARTS];
    if (!head_fetch_batches(database, head, batches))
        return false;
    buffer_clear(copy);
    for (uint32_t i = 0; i < head->part_count; i++)
        batch_pack(copy, &batches[i]);
    database_reset_queries(database);
    scan_t packed = scan_of(buffer_slice(copy));
    for (uint32_t i = 0; i < head->part_count; i++) {
        if (copy->failed || !batch_scan(&packed, &batches[i]))
            return false;
        scan_t messages = scan_of(batches[i].messages);
        scan_skip(&messages, batches[i].count);
        if (messages.failed || scan_more(&messages))
            return false;
    }

    head_delete(database, head);
    count_change(database, head->span, head_live(head), (live_t){0});
    row_writer_t writer = {.database = database};
    for (uint32_t i = 0; i < head->part_count; i++)
        put_live_ranges(&writer, head, &head->parts[i], &batches[i]);
    row_writer_close(&writer);
    return true;
}

bool rows_split_sparse(database_t *database, uint64_t most_work)
{
    head_t head;
    buffer_t copy = {0};
    bool more = true;
    while (more && database_work(database) < most_work) {
        sqlite3_stmt *query = database_query(
            database, "SELECT " HEAD_COLUMNS " FROM heads INDEXED BY heads_sparse WHERE sparse LIMIT 1", NO_PARAMETERS);
        more = head_next(database, query, &head);
        sqlite3_reset(query);
        if (more && !split_row(database, &head, &copy)) {
            database_run(database, "UPDATE heads SET sparse = 0 WHERE queue = ? AND last = ?",
                         PARAMETERS(NUMBER(head.span.queue), NUMBER(head.span.to - 1)));
            more = sqlite3_changes(database->handle) > 0;
        }
    }
    buffer_free(&copy);
    return more;
}

bool rows_delete_dropped(database_t *database, uint64_t most_work)
{
    head_t head;
    while (database_work(database) < most_work) {
        totals_save(database);
        int64_t queue = database_number(database, "SELECT id FROM queues WHERE dropped LIMIT 1", NO_PARAMETERS);
        if (queue == NEVER || !totals_of(database, (uint64_t)queue)->dropped)
            return false;
        position_range_t all = {(uint64_t)queue, 0, level_start(LEVEL_COUNT)};
        while (find_head(database, all, &head)) {
            head_delete(database, &head);
            if (database_work(database) >= most_work)
                return true;
        }
        totals_delete(database, all.queue);
    }
    return true;
}
