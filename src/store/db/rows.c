#include "store/db/rows.h"

#include "store/db/shared_bodies.h"
#include "store/db/totals.h"

enum { UPDATE_WORK = 160 };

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

static void count_messages(database_t *database, const head_t *head, live_t before, live_t after)
{
    totals_add(database, head->span.queue, head->span.from, (int64_t)after.count - before.count,
               (int64_t)(after.bytes - before.bytes));
}

static void count_change(database_t *database, const head_t *head, live_t before, live_t after)
{
    count_messages(database, head, before, after);
    shared_bodies_count(database, head, before, after);
}

void rows_count(database_t *database, const head_t *head)
{
    count_messages(database, head, (live_t){0}, head_live(head));
}

static void insert(void *user, head_t *head, const buffer_t *packed)
{
    database_t *database = user;
    if (packed->failed) {
        database_fail(database, error_no_memory());
        return;
    }
    slice_t body = buffer_slice(packed);
    if (body.size > 0)
        database_run(database, "INSERT INTO bodies (run) VALUES (?)", PARAMETERS(BLOB(body)));
    head->body = body.size > 0 ? sqlite3_last_insert_rowid(database->handle) : 0;
    if (head_insert(database, head))
        count_change(database, head, (live_t){0}, head_live(head));
    else
        database_run(database, "DELETE FROM bodies WHERE id = ?1", PARAMETERS(NUMBER(head->body)));
}

static void note_positions(void *database, position_range_t span)
{
    totals_note_position(database, span.queue, span.to - 1);
}

static uint64_t find_limit(void *database, position_range_t span)
{
    head_t head;
    return find_head(database, rest_of_queue(span), &head) ? head.span.from : UINT64_MAX;
}

row_writer_t rows_writer(database_t *database)
{
    return (row_writer_t){.insert = insert, .note = note_positions, .find_limit = find_limit, .user = database};
}

void rows_extend(row_writer_t *writer, position_range_t span, row_part_t reference)
{
    database_t *database = writer->user;
    head_t head;
    sqlite3_stmt *query = database_query(
        database, "SELECT " HEAD_COLUMNS " FROM heads WHERE queue = ? AND last < ? ORDER BY last DESC LIMIT 1",
        PARAMETERS(NUMBER(span.queue), NUMBER(span.from)));
    bool is_found = head_next(database, query, &head);
    sqlite3_reset(query);
    if (!is_found || !row_can_be_extended(&head, span, reference) || positions_overlap(&database->damaged, head.span))
        return;
    head_delete(database, &head);
    count_change(database, &head, head_live(&head), (live_t){0});
    row_writer_reopen(writer, &head);
}

void rows_copy(database_t *database, const head_t *head, const batch_t *batches)
{
    row_writer_t writer = rows_writer(database);
    row_writer_copy(&writer, head, batches);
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
    count_change(self->database, head, self->stored, live);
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
    self->has_head = !positions_cover(&self->database->damaged, head->span);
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

static bool take_shared(void *database, uint64_t id, uint64_t most_references, buffer_t *out)
{
    slice_t body =
        shared_bodies_references(database, id) <= most_references ? shared_bodies_fetch(database, id) : (slice_t){0};
    buffer_append(out, body.data, body.size);
    return body.data != NULL;
}

/* Returns false if the row is damaged, or is better left as it is. */
static bool split_row(database_t *database, const head_t *head, sparse_row_t *row)
{
    batch_t batches[HEAD_MAX_PARTS];
    bool can_split = head_fetch_batches(database, head, batches) && sparse_row_load(row, head, batches);
    database_reset_queries(database);
    if (!can_split)
        return false;

    head_delete(database, head);
    count_change(database, head, head_live(head), (live_t){0});
    row_writer_t writer = rows_writer(database);
    row_writer_copy_live(&writer, row);
    row_writer_close(&writer);
    return true;
}

bool rows_split_sparse(database_t *database, uint64_t most_work)
{
    head_t head;
    sparse_row_t row = {.take_shared = take_shared, .user = database};
    bool more = true;
    while (more && database_work(database) < most_work) {
        sqlite3_stmt *query = database_query(
            database, "SELECT " HEAD_COLUMNS " FROM heads INDEXED BY heads_sparse WHERE sparse LIMIT 1", NO_PARAMETERS);
        more = head_next(database, query, &head);
        sqlite3_reset(query);
        if (more && !split_row(database, &head, &row)) {
            database_run(database, "UPDATE heads SET sparse = 0 WHERE queue = ? AND last = ?",
                         PARAMETERS(NUMBER(head.span.queue), NUMBER(head.span.to - 1)));
            more = sqlite3_changes(database->handle) > 0;
            database->work += UPDATE_WORK;
        }
    }
    buffer_free(&row.bytes);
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
            shared_bodies_count(database, &head, head_live(&head), (live_t){0});
            if (database_work(database) >= most_work)
                return true;
        }
        totals_delete(database, all.queue);
    }
    return true;
}
