#include "store/db/database_source.h"

#include "base/pack.h"
#include "store/db/records.h"
#include "store/db/shared_bodies.h"
#include "store/db/totals.h"

static sqlite3_stmt *start_query(database_t *database, const row_scan_t *scan)
{
    if (scan->kind == SCAN_DUE_BY_TIME)
        return database_query(database,
                              "SELECT " HEAD_COLUMNS
                              " FROM heads INDEXED BY heads_due WHERE due IS NOT NULL ORDER BY due, last",
                              NO_PARAMETERS);
    if (scan->kind == SCAN_DUE_BY_POSITION)
        return database_query(database,
                              "SELECT " HEAD_COLUMNS " FROM heads WHERE (queue, last) IN (SELECT queue,"
                              " last FROM heads INDEXED BY heads_due WHERE due <= ?) ORDER BY queue, last",
                              PARAMETERS(NUMBER(scan->now_ms)));
    if (totals_of(database, scan->span.queue)->dropped)
        return NULL;
    if (scan->kind == SCAN_POSITIONS)
        return head_seek(database, scan->span.queue, scan->span.from);
    return database_query(database,
                          "SELECT " HEAD_COLUMNS " FROM heads INDEXED BY heads_expiring_by_queue"
                          " WHERE queue = ? AND expires <= ? ORDER BY expires",
                          PARAMETERS(NUMBER(scan->span.queue), NUMBER(scan->now_ms)));
}

static void begin(void *user, const row_scan_t *scan)
{
    database_source_t *self = user;
    self->scan = *scan;
    self->query = start_query(self->database, scan);
}

/* If the table cannot be read, the scan ends there with a damaged row. */
static bool next_in_span(database_source_t *self, head_t *head)
{
    position_range_t wanted = self->scan.span;
    if (wanted.from >= wanted.to)
        return false;
    while (head_next(self->database, self->query, head)) {
        bool is_wanted = head->span.queue == wanted.queue && head->span.from < wanted.to && head->span.to > wanted.from;
        if (head->intact)
            self->scan.span.from = head->span.to;
        if (is_wanted || head->intact)
            return is_wanted;
        head_report_damage(self->database, head->span);
    }
    self->query = NULL;
    head->span = (position_range_t){wanted.queue, wanted.from, wanted.from + 1};
    head->intact = false;
    return database_clear_corruption(self->database);
}

static bool is_usable(database_t *database, const head_t *head)
{
    if (!head->intact)
        head_report_damage(database, head->span);
    return head->intact && !positions_overlap(&database->damaged, head->span) &&
           !totals_of(database, head->span.queue)->dropped;
}

/* Step to the next row that is neither dropped nor known to be damaged. Damage must not stop the other queues. */
static bool next_usable(database_t *database, sqlite3_stmt *query, head_t *head)
{
    while (head_next(database, query, head))
        if (is_usable(database, head))
            return true;
    if (database_clear_corruption(database))
        reporter_printf(database->reporter, "%s", database->failure.detail);
    return false;
}

static bool next(void *user, head_t *head)
{
    database_source_t *self = user;
    if (self->scan.kind == SCAN_POSITIONS)
        return self->query && next_in_span(self, head);
    return next_usable(self->database, self->query, head);
}

static bool fetch_shared(database_source_t *self, const head_t *head, batch_t batches[HEAD_MAX_PARTS])
{
    buffer_clear(&self->shared);
    for (uint32_t i = 0; i < head->part_count; i++) {
        uint64_t id = head_reference(head, i);
        slice_t body = id != 0 ? shared_bodies_fetch(self->database, id) : slice_of("");
        if (body.data) {
            buffer_append(&self->shared, body.data, body.size);
            continue;
        }
        if (!database_is_ok(self->database) && !database_clear_corruption(self->database))
            return false;
        head_report_damage(self->database, head_part_span(head, &head->parts[i]));
        pack_nil(&self->shared);
    }
    if (self->shared.failed)
        database_fail(self->database, error_no_memory());
    return !self->shared.failed && head_scan_shared_batches(head, buffer_slice(&self->shared), batches);
}

static bool fetch(void *user, const head_t *head, batch_t batches[HEAD_MAX_PARTS])
{
    database_source_t *self = user;
    if (!head_fetch_batches(self->database, head, batches))
        return false;
    if (fetch_shared(self, head, batches))
        return true;
    if (database_is_ok(self->database) || database_clear_corruption(self->database))
        head_report_damage(self->database, head->span);
    return false;
}

static int64_t first_expiry_after(void *user, int64_t time_ms)
{
    const database_source_t *self = user;
    return database_number(self->database, "SELECT min(expires) FROM heads INDEXED BY heads_expiring WHERE expires > ?",
                           PARAMETERS(NUMBER(time_ms)));
}

static int64_t expired_queue(void *user, int64_t first, int64_t now_ms)
{
    database_source_t *self = user;
    if (first == 0 && first_expiry_after(self, INT64_MIN) > now_ms)
        return NEVER;
    for (head_t head;;) {
        int64_t queue = database_number(self->database,
                                        "SELECT queue FROM heads INDEXED BY heads_expiring_by_queue"
                                        " WHERE queue >= ? AND expires IS NOT NULL ORDER BY queue LIMIT 1",
                                        PARAMETERS(NUMBER(first)));
        if (queue == NEVER || queue < first)
            return NEVER;
        begin(self, &(row_scan_t){.kind = SCAN_EXPIRED, .span.queue = (uint64_t)queue, .now_ms = now_ms});
        if (next(self, &head))
            return queue;
        first = queue + 1;
    }
}

static slice_t find_record(void *user, record_kind_t kind, slice_t key, int64_t now_ms)
{
    const database_source_t *self = user;
    return records_find(self->database, kind, key, now_ms);
}

static void finish(void *user)
{
    database_source_t *self = user;
    buffer_free(&self->shared);
    database_reset_queries(self->database);
}

source_t database_source(database_source_t *self, database_t *database)
{
    static const source_ops_t ops = {begin, next, fetch, expired_queue, first_expiry_after, find_record, finish};
    *self = (database_source_t){.database = database};
    return (source_t){&ops, self};
}
