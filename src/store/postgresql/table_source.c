#include "store/postgresql/table_source.h"

#include "base/pack.h"
enum { FIRST_PAGE_SIZE = 32, LARGEST_PAGE_SIZE = 2048 };

/*
 * A page of a scan is up to $6 heads from the key ($2, $3, $4) on. Only those within $7 bytes come with their bodies.
 * $5 is where the span ends, or the time now.
 */
#define PAGE(rows, order, is_wanted)                                                                            \
    "SELECT " ROW_COLUMNS ", CASE WHEN " is_wanted " AND sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size < $7" \
    " THEN body END FROM (SELECT * FROM " rows " AND " NOT_DROPPED " ORDER BY " order " LIMIT $6) AS page"

static const char *const page_queries[] = {
    [SCAN_POSITIONS] = PAGE("zjms_rows WHERE host = $1 AND queue = $3 AND last >= $4", "last", "last - count + 1 < $5"),
    [SCAN_DUE_BY_TIME] = PAGE("zjms_rows WHERE host = $1 AND due IS NOT NULL AND (due, last, queue) >= ($2, $4, $3)",
                              "due, last, queue", "due <= $5"),
    [SCAN_DUE_BY_POSITION] = PAGE("(SELECT * FROM zjms_rows WHERE host = $1 AND due <= $5 ORDER BY due OFFSET 0)"
                                  " AS overdue WHERE (queue, last) >= ($3, $4)",
                                  "queue, last", "true"),
    [SCAN_EXPIRED] = PAGE("zjms_rows WHERE host = $1 AND queue = $3 AND expires <= $5 AND (expires, last) >= ($2, $4)",
                          "expires, last", "false"),
};

static void load_page(table_source_t *self, row_key_t key)
{
    const row_scan_t *scan = &self->scan;
    int64_t bound = scan->kind == SCAN_POSITIONS ? (int64_t)MIN(scan->span.to, INT64_MAX) : scan->now_ms;
    sql_rows_free(&self->page);
    self->page =
        sql_query(&self->session->sql, page_queries[scan->kind],
                  PARAMETERS(NUMBER(self->session->host), NUMBER(key.time_ms), NUMBER(key.queue), NUMBER(key.last),
                             NUMBER(bound), NUMBER(self->page_size), NUMBER(MIN(scan->bytes, INT64_MAX))));
}

static void catch_up_if(table_source_t *self, bool is_affected)
{
    if (is_affected)
        session_checkpoint(self->session);
}

static void begin(void *user, const row_scan_t *scan)
{
    table_source_t *self = user;
    const pending_t *pending = &self->session->pending;
    self->scan = *scan;
    self->page_size = scan->kind == SCAN_DUE_BY_POSITION ? LARGEST_PAGE_SIZE : FIRST_PAGE_SIZE;
    catch_up_if(self, scan->kind == SCAN_POSITIONS ? pending_touches(pending, scan->span)
                      : scan->kind == SCAN_EXPIRED ? pending->has_row_change
                                                   : pending->has_delayed_change);
    load_page(self, (row_key_t){INT64_MIN, (int64_t)scan->span.queue, (int64_t)scan->span.from});
}

static bool step(table_source_t *self, head_t *head)
{
    if (self->page.next == self->page_size) {
        row_key_t key = self->current;
        ++*(self->scan.kind == SCAN_DUE_BY_TIME ? &key.queue : &key.last);
        self->page_size = MIN(4 * self->page_size, LARGEST_PAGE_SIZE);
        load_page(self, key);
    }
    if (!sql_rows_next(&self->page))
        return false;
    head_columns_t row = tables_read_head(&self->page, head);
    self->current = (row_key_t){MIN(row.expires_ms, row.due_ms), row.queue, row.last};
    return true;
}

/* A row is returned whole, so changes to the part outside the span matter too. */
static bool next_in_span(table_source_t *self, head_t *head)
{
    position_range_t span = self->scan.span;
    while (span.from < span.to && step(self, head) && head->span.from < span.to) {
        if ((head->span.from >= span.from && head->span.to <= span.to) ||
            !pending_touches(&self->session->pending, head->span))
            return true;
        session_checkpoint(self->session);
        load_page(self, self->current);
    }
    return false;
}

static bool next(void *user, head_t *head)
{
    table_source_t *self = user;
    if (self->scan.kind == SCAN_POSITIONS)
        return next_in_span(self, head);
    while (step(self, head)) {
        if (!head->intact)
            session_report_damage(self->session, head->span);
        else if (!positions_overlap(&self->session->damaged, head->span))
            return true;
    }
    return false;
}

static bool fetch_shared(table_source_t *self, const head_t *head, batch_t batches[HEAD_MAX_PARTS])
{
    sql_t *sql = &self->session->sql;
    bool has_asked = false;
    for (uint32_t i = 0; i < head->part_count; i++)
        if (head_reference(head, i) != 0) {
            references_ask_body(sql, self->session->host, head->parts[i].shared_id);
            has_asked = true;
        }
    if (has_asked && sql_commit(sql) != ZJMS_OK)
        return false;
    buffer_clear(&self->shared);
    for (uint32_t i = 0; i < head->part_count; i++) {
        if (head_reference(head, i) == 0 || references_take_body(sql, head->parts[i].shared_id, &self->shared))
            continue;
        if (!sql_is_connected(sql))
            return false;
        session_report_damage(self->session, head_part_span(head, &head->parts[i]));
        pack_nil(&self->shared);
    }
    return head_scan_shared_batches(head, buffer_slice(&self->shared), batches);
}

static bool fetch(void *user, const head_t *head, batch_t batches[HEAD_MAX_PARTS])
{
    table_source_t *self = user;
    if (self->page.result && !sql_bytes(&self->page, ROW_BODY_COLUMN).data) {
        self->scan.bytes = MAX(self->scan.bytes / 4, 1);
        load_page(self, self->current);
        sql_rows_next(&self->page);
    }
    if (self->page.next > 0 && head_scan_batches(head, sql_bytes(&self->page, ROW_BODY_COLUMN), batches) &&
        fetch_shared(self, head, batches))
        return true;
    if (sql_is_connected(&self->session->sql))
        session_report_damage(self->session, head->span);
    return false;
}

static void ask(table_source_t *self, const char *query, const parameter_t *parameters, size_t count)
{
    sql_rows_free(&self->answer);
    self->answer = sql_query(&self->session->sql, query, parameters, count);
}

static int64_t expired_queue(void *user, int64_t first, int64_t now_ms)
{
    table_source_t *self = user;
    if (first == 0) {
        catch_up_if(self, self->session->pending.has_row_change);
        ask(self,
            "SELECT DISTINCT queue FROM (SELECT queue FROM zjms_rows WHERE host = $1 AND expires <= $2"
            " ORDER BY expires OFFSET 0) AS expired WHERE " NOT_DROPPED " ORDER BY queue",
            PARAMETERS(NUMBER(self->session->host), NUMBER(now_ms)));
    }
    while (sql_rows_next(&self->answer))
        if (sql_number(&self->answer, 0) >= first)
            return sql_number(&self->answer, 0);
    return NEVER;
}

static int64_t first_expiry_after(void *user, int64_t time_ms)
{
    table_source_t *self = user;
    catch_up_if(self, self->session->pending.has_row_change);
    ask(self, "SELECT expires FROM zjms_rows WHERE host = $1 AND expires > $2 ORDER BY expires LIMIT 1",
        PARAMETERS(NUMBER(self->session->host), NUMBER(time_ms)));
    return sql_rows_next(&self->answer) ? sql_number(&self->answer, 0) : NEVER;
}

static slice_t find_record(void *user, record_kind_t kind, slice_t key, int64_t now_ms)
{
    table_source_t *self = user;
    catch_up_if(self, self->session->pending.has_record);
    ask(self, "SELECT value, expires FROM zjms_records WHERE host = $1 AND kind = $2 AND key = $3",
        PARAMETERS(NUMBER(self->session->host), NUMBER(kind), BLOB(key)));
    bool is_found = sql_rows_next(&self->answer) && sql_number(&self->answer, 1) > now_ms;
    return is_found ? sql_bytes(&self->answer, 0) : (slice_t){0};
}

static void finish(void *user)
{
    table_source_t *self = user;
    sql_rows_free(&self->page);
    sql_rows_free(&self->answer);
    buffer_free(&self->shared);
}

source_t table_source(table_source_t *self, session_t *session)
{
    static const source_ops_t ops = {begin, next, fetch, expired_queue, first_expiry_after, find_record, finish};
    *self = (table_source_t){.session = session};
    return (source_t){&ops, self};
}
