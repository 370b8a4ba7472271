#include "store/postgresql/references.h"

#include <inttypes.h>
#include <stdlib.h>

#include "store/db/shared_bodies.h"

typedef struct {
    uint64_t id;
    int64_t change;
    const operation_t *source; /* or NULL */
} count_change_t;

static void add(void *user, uint64_t id, int change)
{
    references_t *self = user;
    buffer_append(&self->changes, &(count_change_t){id, change, NULL}, sizeof(count_change_t));
}

void references_count(references_t *self, const head_t *head, live_t before, live_t after)
{
    head_compare_references(head, before, after, add, self);
}

void references_note_body(references_t *self, const operation_t *operation)
{
    buffer_append(&self->changes, &(count_change_t){operation->shared_id, 0, operation}, sizeof(count_change_t));
}

void references_insert_body(sql_t *sql, int64_t host, uint64_t id, slice_t body)
{
    sql_send(
        sql,
        "WITH counted AS (INSERT INTO zjms_shared VALUES ($1, $2, 0, $3) ON CONFLICT DO NOTHING)"
        " INSERT INTO zjms_shared_bodies VALUES ($1, $2, $4, $5) ON CONFLICT DO NOTHING",
        PARAMETERS(NUMBER(host), NUMBER(id), NUMBER(body.size), NUMBER(shared_body_checksum(id, body)), BLOB(body)));
}

static void insert_pending_body(sql_t *sql, int64_t host, const pending_t *pending, const operation_t *source)
{
    buffer_t body = {0};
    scan_t fields = pending_fields(pending, source);
    operation_pack_shared_body(source, &fields, &body);
    if (body.failed)
        sql_fail(sql, error_no_memory());
    references_insert_body(sql, host, source->shared_id, buffer_slice(&body));
    buffer_free(&body);
}

/* The lists are numbers with commas between. A lateral join finds each row by its key, whatever the planner expects. */
static void send_counts(sql_t *sql, int64_t host, slice_t ids, slice_t changes)
{
    sql_send(
        sql,
        "WITH changed AS (INSERT INTO zjms_shared SELECT host, id, refs + change, size"
        " FROM unnest(string_to_array($2, ',')::bigint[], string_to_array($3, ',')::bigint[]) AS given (key, change),"
        " LATERAL (SELECT * FROM zjms_shared WHERE host = $1 AND id = key OFFSET 0) AS old"
        " ON CONFLICT (host, id) DO UPDATE SET refs = excluded.refs RETURNING CASE WHEN refs > 0 THEN size END AS size)"
        " UPDATE zjms_hosts SET shared_size = shared_size + (SELECT coalesce(sum(size), 0) FROM changed)"
        " - (SELECT coalesce(sum(size), 0) FROM zjms_shared"
        " WHERE host = $1 AND id = ANY (string_to_array($2, ',')::bigint[]) AND refs > 0) WHERE host = $1",
        PARAMETERS(NUMBER(host), BLOB(ids), BLOB(changes)));
    sql_send(sql,
             "WITH unused AS (DELETE FROM zjms_shared"
             " WHERE host = $1 AND id = ANY (string_to_array($2, ',')::bigint[]) AND refs = 0 RETURNING id)"
             " DELETE FROM zjms_shared_bodies WHERE host = $1 AND id = ANY (ARRAY (SELECT id FROM unused))",
             PARAMETERS(NUMBER(host), BLOB(ids)));
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = ((const count_change_t *)left)->id, b = ((const count_change_t *)right)->id;
    return (a > b) - (a < b);
}

bool references_send(references_t *self, sql_t *sql, int64_t host, const pending_t *pending)
{
    count_change_t *all = (count_change_t *)(void *)self->changes.data;
    size_t count = self->changes.size / sizeof *all;
    if (count > 1)
        qsort(all, count, sizeof *all, compare_ids);
    buffer_t ids = {0}, changes = {0};
    for (size_t i = 0; i < count;) {
        count_change_t sum = {all[i].id, 0, NULL};
        for (; i < count && all[i].id == sum.id; i++) {
            sum.change += all[i].change;
            sum.source = sum.source ? sum.source : all[i].source;
        }
        /* A body that loses as many references as it gains is either stored already or not needed. */
        if (sum.change > 0 && sum.source)
            insert_pending_body(sql, host, pending, sum.source);
        if (sum.change != 0) {
            buffer_printf(&ids, "%s%" PRIu64, ids.size > 0 ? "," : "", sum.id);
            buffer_printf(&changes, "%s%" PRId64, changes.size > 0 ? "," : "", sum.change);
        }
    }
    if (self->changes.failed || ids.failed || changes.failed)
        sql_fail(sql, error_no_memory());
    if (ids.size > 0)
        send_counts(sql, host, buffer_slice(&ids), buffer_slice(&changes));
    buffer_free(&ids);
    buffer_free(&changes);
    buffer_free(&self->changes);
    return count > 0;
}

void references_ask_body(sql_t *sql, int64_t host, uint64_t id)
{
    sql_send(sql, "SELECT checksum, body FROM zjms_shared_bodies WHERE host = $1 AND id = $2",
             PARAMETERS(NUMBER(host), NUMBER(id)));
}

void references_ask_rare_body(sql_t *sql, int64_t host, uint64_t id, uint64_t most_references)
{
    sql_send(sql,
             "SELECT checksum, body FROM zjms_shared_bodies WHERE host = $1 AND id = $2"
             " AND (SELECT refs FROM zjms_shared WHERE host = $1 AND id = $2) <= $3",
             PARAMETERS(NUMBER(host), NUMBER(id), NUMBER(most_references)));
}

bool references_take_body(sql_t *sql, uint64_t id, buffer_t *out)
{
    sql_rows_t rows = sql_take(sql);
    bool is_intact = sql_rows_next(&rows) && sql_number(&rows, 0) == shared_body_checksum(id, sql_bytes(&rows, 1));
    if (is_intact)
        buffer_append(out, sql_bytes(&rows, 1).data, sql_bytes(&rows, 1).size);
    sql_rows_free(&rows);
    if (out->failed)
        sql_fail(sql, error_no_memory());
    return is_intact && !out->failed;
}
