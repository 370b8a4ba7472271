#include "store/postgresql/garbage.h"

enum { SPARSE_ROWS = 32, DROPPED_QUEUES = 64, DROPPED_ROWS = 256, EXPIRED_RECORDS = 4096 };

#define DROPPED_QUERY "SELECT queue FROM zjms_queues WHERE host = $1 AND dropped ORDER BY queue LIMIT $2"

/* Asks for the shared bodies that split_rows will take, in the same order. */
static void ask_for_shared_bodies(session_t *session, sql_rows_t rows)
{
    head_t head;
    batch_t batches[HEAD_MAX_PARTS];
    bool has_asked = false;
    while (sql_rows_next(&rows)) {
        tables_read_head(&rows, &head);
        bool is_intact = head_scan_batches(&head, sql_bytes(&rows, ROW_BODY_COLUMN), batches);
        for (uint32_t i = 0; is_intact && i < head.part_count; i++) {
            uint64_t most_references = head_most_references(&head, i);
            if (most_references > 0)
                references_ask_rare_body(&session->sql, session->host, head.parts[i].shared_id, most_references);
            has_asked |= most_references > 0;
        }
    }
    if (has_asked)
        sql_commit(&session->sql);
}

static bool take_shared(void *sql, uint64_t id, uint64_t most_references, buffer_t *out)
{
    (void)most_references;
    return references_take_body(sql, id, out);
}

static void split_rows(checkpoint_t *checkpoint, sql_rows_t *rows)
{
    head_t head;
    batch_t batches[HEAD_MAX_PARTS];
    sparse_row_t sparse = {.take_shared = take_shared, .user = checkpoint->sql};
    while (sql_rows_next(rows)) {
        head_columns_t row = tables_read_head(rows, &head);
        if (head_scan_batches(&head, sql_bytes(rows, ROW_BODY_COLUMN), batches) &&
            sparse_row_load(&sparse, &head, batches))
            checkpoint_split_row(checkpoint, &head, &sparse);
        else
            sql_send(checkpoint->sql,
                     "UPDATE zjms_rows SET sparse = false WHERE host = $1 AND queue = $2 AND last = $3",
                     PARAMETERS(NUMBER(checkpoint->host), NUMBER(row.queue), NUMBER(row.last)));
    }
    buffer_free(&sparse.bytes);
}

static void delete_dropped(session_t *session, checkpoint_t *checkpoint, sql_rows_t *queues, sql_rows_t *rows)
{
    head_t head;
    while (sql_rows_next(rows)) {
        tables_read_head(rows, &head);
        checkpoint_delete_dropped_row(checkpoint, &head);
    }
    while (sql_rows_next(queues)) {
        int64_t queue = sql_number(queues, 0);
        sql_send(&session->sql,
                 "DELETE FROM zjms_queues WHERE host = $1 AND queue = $2"
                 " AND NOT EXISTS (SELECT FROM zjms_rows WHERE host = $1 AND queue = $2)",
                 PARAMETERS(NUMBER(session->host), NUMBER(queue)));
    }
}

zjms_err_t garbage_collect(session_t *session)
{
    sql_t *sql = &session->sql;
    sql_send(sql,
             "SELECT " ROW_COLUMNS ", body FROM zjms_rows WHERE host = $1 AND sparse AND " NOT_DROPPED
             " ORDER BY size DESC LIMIT $2",
             PARAMETERS(NUMBER(session->host), NUMBER(SPARSE_ROWS)));
    sql_send(sql, DROPPED_QUERY, PARAMETERS(NUMBER(session->host), NUMBER(DROPPED_QUEUES)));
    sql_send(sql,
             "SELECT heads.* FROM (" DROPPED_QUERY ") AS dropped, LATERAL (SELECT " ROW_COLUMNS " FROM zjms_rows"
             " WHERE host = $1 AND queue = dropped.queue ORDER BY last LIMIT $3) AS heads LIMIT $3",
             PARAMETERS(NUMBER(session->host), NUMBER(DROPPED_QUEUES), NUMBER(DROPPED_ROWS)));
    sql_send(sql, "SELECT min(expires) FROM zjms_records WHERE host = $1", PARAMETERS(NUMBER(session->host)));
    zjms_err_t err = sql_commit(sql);
    if (err != ZJMS_OK)
        return err;
    sql_rows_t sparse = sql_take(sql), dropped = sql_take(sql), dropped_rows = sql_take(sql);
    int64_t now_ms = clock_boot_ms() + session->clock_offset_ms;
    session->next_expiry_ms = sql_take_number(sql);
    session->has_garbage = sparse.count > 0 || dropped.count > 0 || session->next_expiry_ms <= now_ms;
    if (session->has_garbage) {
        checkpoint_t checkpoint = {.sql = sql, .host = session->host};
        ask_for_shared_bodies(session, sparse);
        session_begin(session);
        split_rows(&checkpoint, &sparse);
        delete_dropped(session, &checkpoint, &dropped, &dropped_rows);
        checkpoint_send_references(&checkpoint);
        sql_send(sql,
                 "DELETE FROM zjms_records WHERE ctid = ANY (ARRAY (SELECT ctid FROM zjms_records"
                 " WHERE host = $1 AND expires <= $2 ORDER BY expires LIMIT $3))",
                 PARAMETERS(NUMBER(session->host), NUMBER(now_ms), NUMBER(EXPIRED_RECORDS)));
        err = session_commit(session, &checkpoint);
    }
    sql_rows_free(&sparse);
    sql_rows_free(&dropped);
    sql_rows_free(&dropped_rows);
    return err;
}
