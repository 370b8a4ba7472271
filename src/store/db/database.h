/*
 * A wrapper for one SQLite database. The first failure is remembered, and later queries then do nothing and find
 * nothing, so a caller checks only once, at the end. A rollback clears the failure. Queries on a closed database also
 * find nothing.
 */
#ifndef STORE_DB_DATABASE_H
#define STORE_DB_DATABASE_H

#include <sqlite3.h>

#include "base/numbers.h"
#include "store/util/folder.h"
#include "store/util/positions.h"
#include "wire/change.h"

enum { DATABASE_PAGE_SIZE = 8192, DATABASE_STATEMENTS = 64 };

typedef enum {
    DATABASE_SYNCED,   /* other processes may read it meanwhile */
    DATABASE_UNSYNCED, /* private to this process */
    DATABASE_READ_ONLY,
    DATABASE_IMMUTABLE, /* read-only, for a file that nobody writes: no lock is taken, and no file made beside it */
} database_mode_t;

/* A callback that receives warnings for the operator. */
typedef struct {
    void (*call)(void *user, const char *sentence);
    void *user;
} reporter_t;

typedef struct {
    totals_t totals;
    bool dropped; /* its rows are only waiting to be deleted */
    bool loaded;
    bool changed;
} totals_entry_t;

typedef struct {
    sqlite3 *handle;
    int folder_fd;
    char *path;
    reporter_t reporter;
    failure_t failure;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[DATABASE_STATEMENTS];
    uint64_t work;         /* roughly the bytes that the open transaction has changed */
    totals_entry_t cached; /* the totals of the queue that was used last */
    buffer_t shared;       /* the entries that shared_bodies.c has cached */
    positions_t damaged;   /* damaged rows that were already reported */
    buffer_t packed;       /* scratch space for the message batch being inserted */
} database_t;

typedef struct {
    enum { PARAMETER_NULL, PARAMETER_NUMBER, PARAMETER_BLOB } type;
    int64_t number;
    slice_t blob;
} parameter_t;

#define NUMBER(value) ((parameter_t){PARAMETER_NUMBER, (int64_t)(value), {0}})
#define BLOB(bytes) ((parameter_t){PARAMETER_BLOB, 0, (bytes)})
/* A time, where NEVER is NULL. */
#define TIME(ms) ((parameter_t){(ms) == NEVER ? PARAMETER_NULL : PARAMETER_NUMBER, (ms), {0}})
#define PARAMETERS(...) (const parameter_t[]){__VA_ARGS__}, COUNT_OF(((const parameter_t[]){__VA_ARGS__}))
#define NO_PARAMETERS NULL, 0

/* The file must exist, and may be empty; a NULL path is a database in memory. Close it even after a failure. */
zjms_err_t database_open(database_t *self, const char *path, database_mode_t mode, reporter_t reporter);
void database_close(database_t *self);

/* Starts a query. `sql` must be a literal, since its address is the statement cache's key. Blobs are not copied. */
sqlite3_stmt *database_query(database_t *self, const char *sql, const parameter_t *parameters, size_t count);
/* Move to the next row of results, if there is one. */
bool database_step(database_t *self, sqlite3_stmt *statement);
void database_run(database_t *self, const char *sql, const parameter_t *parameters, size_t count);
/* The first column of the first row, or NEVER if it is NULL or there is none. */
int64_t database_number(database_t *self, const char *sql, const parameter_t *parameters, size_t count);
void database_script(database_t *self, const char *sql);
/* End the queries that were left unfinished. */
void database_reset_queries(database_t *self);

slice_t column_blob(sqlite3_stmt *statement, int column);
int64_t column_time(sqlite3_stmt *statement, int column);

static inline bool database_is_ok(const database_t *self)
{
    return self->failure.code == ZJMS_OK;
}

/* Returns the remembered failure, if any, and makes it this thread's error detail. */
zjms_err_t database_status(const database_t *self);
/* Remembers `err` and this thread's error detail as the database's failure. */
void database_fail(database_t *self, zjms_err_t err);
/* If the failure is corruption of the file, clears it and returns true, since other parts may still be readable. */
bool database_clear_corruption(database_t *self);
void reporter_printf(reporter_t reporter, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Does nothing inside a transaction. */
void database_begin(database_t *self);
void database_commit(database_t *self);
void database_rollback(database_t *self);
/* Roughly the bytes that committing would add to the WAL. */
uint64_t database_work(const database_t *self);
/* Move the WAL into the file, as far as readers allow, and with `truncate` give its space back. */
void database_checkpoint(database_t *self, bool truncate);

#endif
