#include "store/postgresql/tables.h"

#include <inttypes.h>

/* Rows come and go all the time, so autovacuum should not wait for a share of the table to die. */
#define BUSY_TABLE                                                                    \
    " WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_cost_delay = 0," \
    " toast.autovacuum_vacuum_scale_factor = 0.01, toast.autovacuum_vacuum_cost_delay = 0)"

/*
 * A host's state is its rows, shared bodies, totals and records, with its journal applied on top. The journal always
 * has the latest sequence number, if only with no changes. Times are on the store's clock, which is the database's
 * clock plus `clock_shift`, and also the boot clock of `boot` plus `boot_offset`. A restore leaves `boot` empty.
 */
static const char *const definitions[] = {
    "CREATE TABLE zjms_version (version bigint NOT NULL)",
    "INSERT INTO zjms_version VALUES (1)",
    "CREATE TABLE zjms_hosts (host bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE,"
    " identity bytea NOT NULL, holder text, epoch bigint NOT NULL DEFAULT 0, clock_shift bigint NOT NULL DEFAULT 0,"
    " boot bytea, boot_offset bigint, shared_size bigint NOT NULL DEFAULT 0, made bigint NOT NULL "
    "DEFAULT " DATABASE_CLOCK_MS ")",
    "CREATE TABLE zjms_leases (host bigint PRIMARY KEY, holder text, home text, dispatcher text,"
    " membership text, expires bigint NOT NULL DEFAULT 0)",
    "CREATE TABLE zjms_standbys (host bigint, home text, dispatcher text NOT NULL, expires bigint NOT NULL,"
    " client_url text, PRIMARY KEY (host, home))",
    "CREATE TABLE zjms_journal (host bigint, sequence bigint, clock_offset bigint NOT NULL, changes bytea NOT NULL,"
    " PRIMARY KEY (host, sequence))" BUSY_TABLE,
    "ALTER TABLE zjms_journal ALTER changes SET STORAGE EXTERNAL",
    "CREATE TABLE zjms_queues (host bigint, queue bigint, count bigint NOT NULL, delayed bigint NOT NULL,"
    " bytes bigint NOT NULL, next_counter bigint NOT NULL, size bigint NOT NULL,"
    " dropped boolean NOT NULL DEFAULT false, PRIMARY KEY (host, queue))",
    "CREATE INDEX zjms_queues_dropped ON zjms_queues (host, queue) WHERE dropped",
    "CREATE TABLE zjms_rows (host bigint, queue bigint, last bigint, count bigint NOT NULL, mean_size bigint NOT NULL,"
    " size bigint NOT NULL, body_checksum bigint NOT NULL, expires bigint, due bigint, checksum bigint NOT NULL,"
    " sparse boolean NOT NULL, marks bytea NOT NULL, body bytea NOT NULL, PRIMARY KEY (host, queue, last))" BUSY_TABLE,
    "ALTER TABLE zjms_rows ALTER body SET STORAGE EXTERNAL, ALTER marks SET STORAGE MAIN",
    "CREATE INDEX zjms_rows_due ON zjms_rows (host, due, last, queue) WHERE due IS NOT NULL",
    "CREATE INDEX zjms_rows_expiring ON zjms_rows (host, expires) WHERE expires IS NOT NULL",
    "CREATE INDEX zjms_rows_expiring_by_queue ON zjms_rows (host, queue, expires, last) WHERE expires IS NOT NULL",
    "CREATE INDEX zjms_rows_sparse ON zjms_rows (host, size) WHERE sparse",
    "CREATE TABLE zjms_shared (host bigint, id bigint, refs bigint NOT NULL, size bigint NOT NULL,"
    " PRIMARY KEY (host, id))" BUSY_TABLE,
    "CREATE TABLE zjms_shared_bodies (host bigint, id bigint, checksum bigint NOT NULL, body bytea NOT NULL,"
    " PRIMARY KEY (host, id))" BUSY_TABLE,
    "ALTER TABLE zjms_shared_bodies ALTER body SET STORAGE EXTERNAL",
    "CREATE TABLE zjms_records (host bigint, kind bigint, key bytea, expires bigint, value bytea NOT NULL,"
    " PRIMARY KEY (host, kind, key))" BUSY_TABLE,
    "CREATE INDEX zjms_records_by_expiry ON zjms_records (host, expires)",
};

/* It reads the catalog with a fresh snapshot, so it sees tables that another dispatcher has just made. */
static bool have_been_made(sql_t *sql)
{
    sql_send(sql,
             "SELECT count(*) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
             " WHERE relname = 'zjms_version' AND nspname = ANY (current_schemas(false))",
             NO_PARAMETERS);
    return sql_commit(sql) == ZJMS_OK && sql_take_number(sql) > 0;
}

static void make(sql_t *sql)
{
    sql_send(sql, "BEGIN", NO_PARAMETERS);
    sql_send(sql, "SELECT pg_advisory_xact_lock(hashtext('zjms'), hashtext(current_schema()))", NO_PARAMETERS);
    if (!have_been_made(sql))
        for (size_t i = 0; i < COUNT_OF(definitions); i++)
            sql_send(sql, definitions[i], NO_PARAMETERS);
    sql_send(sql, "COMMIT", NO_PARAMETERS);
    sql_commit(sql);
}

zjms_err_t tables_open(sql_t *sql, bool may_create)
{
    bool is_missing = !have_been_made(sql) && sql_is_connected(sql);
    if (is_missing && !may_create)
        return error_set(ZJMS_ENOTFOUND, "%s has no zjms tables", sql->conninfo->place);
    if (is_missing) {
        sql_fail(sql, tables_check_may_create(sql));
        make(sql);
    }
    sql_send(sql, "SELECT max(version) FROM zjms_version", NO_PARAMETERS);
    zjms_err_t err = sql_commit(sql);
    int64_t version = sql_take_number(sql);
    if (err == ZJMS_OK && version != TABLES_VERSION)
        return error_set(ZJMS_EUNSUPPORTED,
                         "the tables in %s have version %" PRId64 " and this zjms knows only %d; they were left "
                         "untouched, so use the newer zjms that wrote them",
                         sql->conninfo->place, version, TABLES_VERSION);
    return err;
}

zjms_err_t tables_check_may_create(sql_t *sql)
{
    sql_send(sql, "SELECT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)", NO_PARAMETERS);
    zjms_err_t err = sql_commit(sql);
    if (err == ZJMS_OK && !sql_take_number(sql))
        return error_set(ZJMS_ECONFIG,
                         "%s has no zjms tables, and this user has no schema to make them in; make the user the "
                         "database's owner, or grant it CREATE on a schema of its search_path",
                         sql->conninfo->place);
    return err;
}

head_columns_t tables_read_head(const sql_rows_t *rows, head_t *head)
{
    head_columns_t columns = {.queue = sql_number(rows, 0),
                              .last = sql_number(rows, 1),
                              .count = sql_number(rows, 2),
                              .mean_size = sql_number(rows, 3),
                              .size = sql_number(rows, 4),
                              .body_checksum = sql_number(rows, 5),
                              .expires_ms = sql_number(rows, 6),
                              .due_ms = sql_number(rows, 7),
                              .checksum = sql_number(rows, 8),
                              .marks = sql_bytes(rows, 9)};
    head_from_columns(&columns, head);
    return columns;
}

totals_t tables_read_totals(const sql_rows_t *rows)
{
    return (totals_t){(uint64_t)sql_number(rows, 0), (uint64_t)sql_number(rows, 1), (uint64_t)sql_number(rows, 2),
                      (uint64_t)sql_number(rows, 3), (uint64_t)sql_number(rows, 4)};
}

zjms_err_t tables_read_journal(sql_t *sql, int64_t host, pending_t *pending)
{
    sql_rows_t rows = sql_query(sql, "SELECT changes, clock_offset FROM zjms_journal WHERE host = $1 ORDER BY sequence",
                                PARAMETERS(NUMBER(host)));
    zjms_err_t err = sql_status(sql);
    while (err == ZJMS_OK && sql_rows_next(&rows))
        err = pending_add(pending, sql_bytes(&rows, 0), sql_number(&rows, 1));
    sql_rows_free(&rows);
    if (err == ZJMS_EINVAL)
        return error_set(ZJMS_EUNSUPPORTED,
                         "the journal in %s is damaged, or has a change that only a newer zjms knows",
                         sql->conninfo->place);
    return err;
}

void tables_add_host(sql_t *sql, const char *name, uid128_t identity)
{
    sql_send(sql,
             "WITH added AS (INSERT INTO zjms_hosts (name, identity) VALUES ($1, $2) ON CONFLICT DO NOTHING"
             " RETURNING host) INSERT INTO zjms_leases (host) SELECT host FROM added",
             PARAMETERS(TEXT(name), BLOB(uid_slice(&identity))));
}

static head_columns_t columns_of(sql_t *sql, head_t *head, buffer_t *marks)
{
    head->body = 0;
    head_columns_t columns = head_to_columns(head, marks);
    if (marks->failed)
        sql_fail(sql, error_no_memory());
    return columns;
}

bool tables_insert_row(sql_t *sql, int64_t host, head_t *head, slice_t body)
{
    buffer_t marks = {0};
    head_columns_t row = columns_of(sql, head, &marks);
    sql_send(sql,
             "INSERT INTO zjms_rows (host, " ROW_COLUMNS ", body, sparse)"
             " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13 <> 0)",
             PARAMETERS(NUMBER(host), NUMBER(row.queue), NUMBER(row.last), NUMBER(row.count), NUMBER(row.mean_size),
                        NUMBER(row.size), NUMBER(row.body_checksum), TIME(row.expires_ms), TIME(row.due_ms),
                        NUMBER(row.checksum), BLOB(row.marks), BLOB(body), NUMBER(row.sparse)));
    buffer_free(&marks);
    return row.sparse;
}

bool tables_update_row(sql_t *sql, int64_t host, head_t *head)
{
    buffer_t marks = {0};
    head_columns_t row = columns_of(sql, head, &marks);
    sql_send(sql,
             "UPDATE zjms_rows SET expires = $4, due = $5, checksum = $6, marks = $7, sparse = $8 <> 0"
             " WHERE host = $1 AND queue = $2 AND last = $3",
             PARAMETERS(NUMBER(host), NUMBER(row.queue), NUMBER(row.last), TIME(row.expires_ms), TIME(row.due_ms),
                        NUMBER(row.checksum), BLOB(row.marks), NUMBER(row.sparse)));
    buffer_free(&marks);
    return row.sparse;
}

void tables_delete_row(sql_t *sql, int64_t host, const head_t *head)
{
    sql_send(sql, "DELETE FROM zjms_rows WHERE host = $1 AND queue = $2 AND last = $3",
             PARAMETERS(NUMBER(host), NUMBER(head->span.queue), NUMBER(head->span.to - 1)));
}

void tables_add_totals(sql_t *sql, int64_t host, const totals_t *change, int64_t size)
{
    sql_send(sql,
             "INSERT INTO zjms_queues AS old (host, queue, count, delayed, bytes, next_counter, size)"
             " VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (host, queue) DO UPDATE SET count = old.count + $3,"
             " delayed = old.delayed + $4, bytes = old.bytes + $5, next_counter = greatest(old.next_counter, $6),"
             " size = old.size + $7",
             PARAMETERS(NUMBER(host), NUMBER(change->queue), NUMBER(change->count), NUMBER(change->delayed),
                        NUMBER(change->bytes), NUMBER(change->next_counter), NUMBER(size)));
}

void tables_set_record(sql_t *sql, int64_t host, const stored_record_t *record)
{
    sql_send(sql,
             "INSERT INTO zjms_records (host, kind, key, expires, value) VALUES ($1, $2, $3, $4, $5)"
             " ON CONFLICT (host, kind, key) DO UPDATE SET expires = excluded.expires, value = excluded.value",
             PARAMETERS(NUMBER(host), NUMBER(record->kind), BLOB(record->key), TIME(record->expires_ms),
                        BLOB(record->value)));
}

void tables_ask_size(sql_t *sql, int64_t host)
{
    sql_send(sql,
             "SELECT (SELECT shared_size FROM zjms_hosts WHERE host = $1) + coalesce(sum(size), 0)::bigint"
             " FROM zjms_queues WHERE host = $1 AND NOT dropped",
             PARAMETERS(NUMBER(host)));
}

/* A session that ends by itself meanwhile causes a warning, which must not count as one from the commit. */
void tables_end_sessions(sql_t *sql, const char *name)
{
    sql_send(sql, "SET client_min_messages = error", NO_PARAMETERS);
    sql_send(sql,
             "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity"
             " WHERE starts_with(application_name, $1) AND usename = session_user AND pid <> pg_backend_pid()",
             PARAMETERS(TEXT(name)));
    sql_send(sql, "SET client_min_messages = warning", NO_PARAMETERS);
    sql_commit(sql);
}

zjms_err_t tables_measure_clock(sql_t *sql, int64_t *offset_ms)
{
    int64_t asked_ms = clock_boot_ms();
    sql_send(sql, "SELECT " DATABASE_CLOCK_MS, NO_PARAMETERS);
    zjms_err_t err = sql_commit(sql);
    *offset_ms = sql_take_number(sql) - (asked_ms + clock_boot_ms()) / 2;
    return err;
}
