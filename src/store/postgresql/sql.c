#include "store/postgresql/sql.h"

#include <assert.h>
#include <endian.h>
#include <poll.h>
#include <stdio.h>

enum {
    OID_BIGINT = 20,
    STOP_CHECK_MS = 100,
    FLUSH_SIZE = 256 * 1024,
    /* A large transaction earns the server more time. */
    SLOWEST_BYTES_PER_MS = 4096,
};

/*
 * These override what the server, the database or the user has set. A commit must wait for the synchronous standby, and
 * its warning must arrive if it did not. The tables are often empty when a plan is made, and large when it runs.
 */
static const char session_settings[] =
    "SELECT count(set_config(name, value, false)) FROM (VALUES ('application_name', $1), ('synchronous_commit', 'on'),"
    " ('client_min_messages', 'warning'), ('default_transaction_isolation', 'read committed'),"
    " ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),"
    " ('idle_in_transaction_session_timeout', '0'),"
    " ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'),"
    " ('plan_cache_mode', 'force_generic_plan'), ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'),"
    " ('enable_sort', 'off'), ('jit', 'off'), ('max_parallel_workers_per_gather', '0')) AS wanted (name, value)"
    " WHERE current_setting(name, true) IS NOT NULL";

static void drop_results(sql_t *self)
{
    PGresult **results = (PGresult **)(void *)self->results.data;
    for (size_t i = self->results_taken; i < self->results.size / sizeof(PGresult *); i++)
        pq.clear(results[i]);
    buffer_clear(&self->results);
    self->results_taken = 0;
}

void sql_close(sql_t *self)
{
    drop_results(self);
    buffer_free(&self->results);
    if (self->connection)
        pq.finish(self->connection);
    self->connection = NULL;
    self->unflushed = self->queued = 0;
    memset(self->prepared, 0, sizeof self->prepared);
}

zjms_err_t sql_status(const sql_t *self)
{
    return self->failure.code == ZJMS_OK ? ZJMS_OK : error_restore(&self->failure);
}

void sql_fail(sql_t *self, zjms_err_t err)
{
    if (err == ZJMS_OK)
        return;
    if (self->failure.code == ZJMS_OK)
        error_save(&self->failure, err);
    sql_close(self);
}

/*
 * libpq gives a line for each server that it tried. Its indented hints are left out, so that the last server's cause
 * still fits.
 */
static zjms_err_t explain(const sql_t *self, zjms_err_t err, const char *message)
{
    char causes[ERROR_DETAIL_SIZE] = "";
    for (size_t length; *message; message += length + (message[length] != '\0')) {
        size_t size = strlen(causes);
        length = strcspn(message, "\n");
        if (length > 0 && *message != '\t')
            snprintf(causes + size, sizeof causes - size, "%s%.*s", size > 0 ? "; " : "", (int)length, message);
    }
    return error_set(err, "cannot use %s: %s", self->conninfo->place, causes);
}

static bool check(sql_t *self, bool has_succeeded)
{
    if (!has_succeeded)
        sql_fail(self, explain(self, ZJMS_EIO, pq.errorMessage(self->connection)));
    return has_succeeded;
}

static void fail_with_result(sql_t *self, const PGresult *result)
{
    const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    zjms_err_t err = ZJMS_EIO;
    if (slice_is(slice_of(state), "53100"))
        err = ZJMS_EFULL;
    else if (slice_is(slice_of(state), "42501") || slice_is(slice_of(state), "3F000"))
        err = ZJMS_ECONFIG; /* a right or the schema is missing */
    else if (slice_is(slice_of(state), "42P01") || slice_is(slice_of(state), "42703"))
        err = ZJMS_ECORRUPT; /* a table or column is missing, which no waiting mends */
    sql_fail(self, explain(self, err, message ? message : pq.resultErrorMessage(result)));
}

/* A commit whose wait for the synchronous standby was cancelled succeeds, with only a warning. */
static void hear_notice(void *user, const PGresult *notice)
{
    sql_t *self = user;
    const char *severity = pq.resultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = pq.resultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    if (self->failure.code == ZJMS_OK && message && severity && strcmp(severity, "NOTICE") != 0)
        error_save(&self->failure, explain(self, ZJMS_EIO, message));
}

static bool await_server(sql_t *self, short events)
{
    int64_t patience_ms = self->patience_ms + (int64_t)(self->queued / SLOWEST_BYTES_PER_MS);
    struct pollfd server = {.fd = pq.socket(self->connection), .events = events};
    for (int64_t waited_ms = 0; poll(&server, 1, STOP_CHECK_MS) <= 0;) {
        waited_ms += STOP_CHECK_MS;
        self->has_timed_out = waited_ms >= patience_ms;
        if (self->has_timed_out || (self->should_stop && self->should_stop(self->user))) {
            sql_fail(self, explain(self, ZJMS_EIO, "it does not answer, or is waiting for its synchronous standby"));
            return false;
        }
    }
    return check(self, pq.consumeInput(self->connection));
}

static void flush(sql_t *self)
{
    self->unflushed = 0;
    for (int state; self->connection && (state = pq.flush(self->connection)) != 0;)
        if (check(self, state > 0))
            await_server(self, POLLIN | POLLOUT);
}

void sql_send(sql_t *self, const char *statement, const parameter_t *parameters, size_t count)
{
    if (!self->connection)
        return;
    Oid types[SQL_MOST_PARAMETERS];
    uint64_t numbers[SQL_MOST_PARAMETERS];
    const char *values[SQL_MOST_PARAMETERS];
    int sizes[SQL_MOST_PARAMETERS], formats[SQL_MOST_PARAMETERS];
    for (size_t i = 0; i < count; i++) {
        bool is_blob = parameters[i].type == PARAMETER_BLOB;
        numbers[i] = htobe64((uint64_t)parameters[i].number);
        slice_t value = is_blob ? parameters[i].blob : (slice_t){(const char *)&numbers[i], sizeof *numbers};
        types[i] = is_blob ? 0 : OID_BIGINT;
        values[i] = parameters[i].type == PARAMETER_NULL ? NULL : value.data ? value.data : "";
        sizes[i] = (int)value.size;
        formats[i] = 1;
        self->unflushed += value.size;
        self->queued += value.size;
    }
    size_t slot = 0;
    while (self->prepared[slot] && self->prepared[slot] != statement)
        slot++;
    assert(slot < SQL_STATEMENTS - 1);
    const char name[] = {'z', (char)('a' + slot / 8), (char)('a' + slot % 8), '\0'};
    if (!self->prepared[slot] && !check(self, pq.sendPrepare(self->connection, name, statement, (int)count, types)))
        return;
    self->prepared[slot] = statement;
    if (check(self, pq.sendQueryPrepared(self->connection, name, (int)count, values, sizes, formats, 1)) &&
        self->unflushed >= FLUSH_SIZE)
        flush(self);
}

/* Returns false at the end of the transaction. */
static bool keep_result(sql_t *self, PGresult *result)
{
    ExecStatusType status = pq.resultStatus(result);
    if (status == PGRES_TUPLES_OK && buffer_reserve(&self->results, sizeof(PGresult *))) {
        buffer_append(&self->results, &result, sizeof(PGresult *));
        return true;
    }
    if (status == PGRES_TUPLES_OK)
        sql_fail(self, error_no_memory());
    else if (status != PGRES_COMMAND_OK && status != PGRES_PIPELINE_SYNC)
        fail_with_result(self, result);
    pq.clear(result);
    return status != PGRES_PIPELINE_SYNC;
}

zjms_err_t sql_commit(sql_t *self)
{
    drop_results(self);
    if (!self->connection)
        sql_fail(self, explain(self, ZJMS_EIO, "there is no connection"));
    else if (check(self, pq.pipelineSync(self->connection)))
        flush(self);
    for (bool has_more = true; has_more && self->connection;) {
        PGresult *result;
        if (pq.isBusy(self->connection))
            await_server(self, POLLIN);
        else if ((result = pq.getResult(self->connection)))
            has_more = keep_result(self, result);
        else
            check(self, pq.status(self->connection) == CONNECTION_OK);
    }
    self->queued = 0;
    sql_fail(self, sql_status(self));
    return sql_status(self);
}

sql_rows_t sql_take(sql_t *self)
{
    if (self->results_taken >= self->results.size / sizeof(PGresult *))
        return (sql_rows_t){0};
    PGresult *result = ((PGresult **)(void *)self->results.data)[self->results_taken++];
    return (sql_rows_t){.result = result, .count = pq.ntuples(result)};
}

int64_t sql_take_number(sql_t *self)
{
    sql_rows_t rows = sql_take(self);
    int64_t number = sql_rows_next(&rows) ? sql_number(&rows, 0) : NEVER;
    sql_rows_free(&rows);
    return number;
}

sql_rows_t sql_query(sql_t *self, const char *statement, const parameter_t *parameters, size_t count)
{
    sql_send(self, statement, parameters, count);
    sql_commit(self);
    return sql_take(self);
}

static const sql_server_t any_server;

/* What comes before dbname is a default for the connection string, and what follows overrides it. */
static const char *const keywords[] = {
    "connect_timeout", "dbname", "target_session_attrs", "client_encoding", "host", "hostaddr", "port", NULL};
#define VALUES(self, server)                                                                                     \
    ((const char *const[]){"3", (self)->conninfo->text, "read-write", "UTF8", (server)->host, (server)->address, \
                           (server)->port, NULL})

zjms_err_t sql_connect(sql_t *self, const sql_server_t *server, const char *name)
{
    sql_close(self);
    self->failure.code = ZJMS_OK;
    self->has_timed_out = false;
    PGconn *connection = self->connection =
        pq.connectdbParams(keywords, VALUES(self, server ? server : &any_server), true);
    if (!check(self, pq.status(connection) == CONNECTION_OK && pq.setnonblocking(connection, true) == 0 &&
                         pq.enterPipelineMode(connection)))
        return sql_status(self);
    pq.setNoticeReceiver(connection, hear_notice, self);
    sql_send(self, session_settings, PARAMETERS(TEXT(name)));
    return sql_commit(self);
}

/* A ping cannot tell these from a server that is away, since it fails in the same handshake. */
static bool is_tls_mistake(const char *detail)
{
    static const char *const causes[] = {"certificate verify failed", "does not match host name", "certificate file",
                                         "private key file",          "SSL was required",         "alert unknown ca",
                                         "alert certificate"};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (strstr(detail, causes[i]))
            return true;
    return false;
}

/* libpq has no code for a server that only reads, but its own messages are not translated here. */
bool sql_was_refused(const sql_t *self)
{
    const char *detail = self->failure.detail;
    if (strstr(detail, "read-only") || strstr(detail, "hot standby") || strstr(detail, "too many") ||
        strstr(detail, "timeout expired") || strstr(detail, "the database system is") || self->has_timed_out)
        return false;
    if (is_tls_mistake(detail))
        return true;
    PGPing answer = pq.pingParams(keywords, VALUES(self, &any_server), true);
    return answer == PQPING_NO_ATTEMPT ||
           (answer == PQPING_OK && (strstr(detail, "FATAL") || strstr(detail, "SSL") || strstr(detail, "password") ||
                                    strstr(detail, "certificate")));
}

sql_server_t sql_server(const sql_t *self)
{
    sql_server_t server;
    snprintf(server.host, sizeof server.host, "%s", pq.host(self->connection));
    snprintf(server.address, sizeof server.address, "%s", pq.hostaddr(self->connection));
    snprintf(server.port, sizeof server.port, "%s", pq.port(self->connection));
    return server;
}

static bool take_notices(sql_t *self)
{
    bool any = false;
    for (PGnotify *notice; self->connection && (notice = pq.notifies(self->connection)); any = true)
        pq.freemem(notice);
    return any;
}

void sql_await_notice(sql_t *self, int fd, int64_t deadline_ms)
{
    struct pollfd sources[] = {{fd, POLLIN, 0}, {self->connection ? pq.socket(self->connection) : -1, POLLIN, 0}};
    int64_t wait_ms = time_left_ms(deadline_ms);
    if (take_notices(self) || poll(sources, COUNT_OF(sources), (int)MIN(wait_ms, INT_MAX)) <= 0)
        return;
    if (sources[1].revents && check(self, pq.consumeInput(self->connection)))
        take_notices(self);
    sql_fail(self, sql_status(self));
}

bool sql_rows_next(sql_rows_t *self)
{
    if (self->next >= self->count)
        return false;
    self->next++;
    return true;
}

slice_t sql_bytes(const sql_rows_t *self, int column)
{
    int row = self->next - 1;
    if (pq.getisnull(self->result, row, column))
        return (slice_t){0};
    return (slice_t){pq.getvalue(self->result, row, column), (size_t)pq.getlength(self->result, row, column)};
}

int64_t sql_number(const sql_rows_t *self, int column)
{
    slice_t bytes = sql_bytes(self, column);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return bytes.data ? (int64_t)number : NEVER;
}

void sql_rows_free(sql_rows_t *self)
{
    if (self->result)
        pq.clear(self->result);
    *self = (sql_rows_t){0};
}
