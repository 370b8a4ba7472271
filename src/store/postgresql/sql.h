/*
 * One connection to PostgreSQL, in pipeline mode. Statements are queued, and sql_commit runs them as one transaction in
 * one round trip. The first failure is remembered and closes the connection, and later calls then do nothing and find
 * nothing, so a caller checks only once. No call waits for ever.
 */
#ifndef STORE_POSTGRESQL_SQL_H
#define STORE_POSTGRESQL_SQL_H

#include "store/db/database.h"
#include "store/postgresql/conninfo.h"
#include "store/postgresql/libpq.h"

enum { SQL_STATEMENTS = 64, SQL_MOST_PARAMETERS = 16 };

/* One of the servers that a connection string names. */
typedef struct {
    char host[256];
    char address[64];
    char port[8];
} sql_server_t;

/* Initialise only the first four members. */
typedef struct {
    const conninfo_t *conninfo;
    int64_t patience_ms;             /* how long the server may be silent */
    bool (*should_stop)(void *user); /* optional: asked several times a second during a wait */
    void *user;

    PGconn *connection;
    failure_t failure;
    bool has_timed_out;
    const char *prepared[SQL_STATEMENTS];
    size_t unflushed;
    size_t queued; /* the bytes of parameters in the open transaction */
    buffer_t results;
    size_t results_taken;
} sql_t;

/* The rows that one statement returned. All zeros has none. */
typedef struct {
    PGresult *result;
    int count;
    int next;
} sql_rows_t;

#define TEXT(text) BLOB(slice_of(text))

/*
 * Forgets any earlier failure, and connects to `server`, or with NULL to the first that accepts writes. `name` is the
 * session's application_name.
 */
zjms_err_t sql_connect(sql_t *self, const sql_server_t *server, const char *name);
/* After sql_connect has failed: whether a primary server is up, so that the fault is in the settings or the rights. */
bool sql_was_refused(const sql_t *self);
sql_server_t sql_server(const sql_t *self);
void sql_close(sql_t *self);

/* `statement` must be a literal, since its address is the cache's key. Numbers are bigint, and bytes are copied. */
void sql_send(sql_t *self, const char *statement, const parameter_t *parameters, size_t count);
/*
 * Waits for the queued statements. Outside BEGIN they are then committed, on the synchronous standby too. After a
 * failure they may have been committed or not.
 */
zjms_err_t sql_commit(sql_t *self);
/* The result of the next statement of the last sql_commit that returns rows. Give it to sql_rows_free. */
sql_rows_t sql_take(sql_t *self);
/* The same, for the number in its first column and row. NEVER if it is NULL or there is none. */
int64_t sql_take_number(sql_t *self);
/* sql_send, sql_commit and sql_take in one. */
sql_rows_t sql_query(sql_t *self, const char *statement, const parameter_t *parameters, size_t count);

/* Returns the remembered failure, if any, and makes it this thread's error detail. */
zjms_err_t sql_status(const sql_t *self);
/* Remembers `err` and this thread's error detail as the failure, unless it is ZJMS_OK. */
void sql_fail(sql_t *self, zjms_err_t err);
/* Sleep until the deadline, a NOTIFY, or until `fd` is readable. */
void sql_await_notice(sql_t *self, int fd, int64_t deadline_ms);

static inline bool sql_is_connected(const sql_t *self)
{
    return self->connection != NULL;
}

/* Move to the first or next row, if there is one. */
bool sql_rows_next(sql_rows_t *self);
/* An integer or boolean of the current row, where NULL is NEVER. */
int64_t sql_number(const sql_rows_t *self, int column);
/* Bytes or text, followed by a NUL. NULL is absent. */
slice_t sql_bytes(const sql_rows_t *self, int column);
void sql_rows_free(sql_rows_t *self);

#endif
