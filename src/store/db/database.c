#include "store/db/database.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/util/long_path.h"

enum { BUSY_TIMEOUT_MS = 5000 };

#define COMMON_SETTINGS "PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON;"
#define WRITER_SETTINGS \
    "PRAGMA secure_delete = OFF; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 16777216;"

static const char *const settings[] = {
    [DATABASE_SYNCED] = COMMON_SETTINGS WRITER_SETTINGS "PRAGMA synchronous = FULL",
    [DATABASE_UNSYNCED] = "PRAGMA locking_mode = EXCLUSIVE;" COMMON_SETTINGS WRITER_SETTINGS "PRAGMA synchronous = OFF",
    /* With a writable schema SQLite reads what it can of a file that was cut short. */
    [DATABASE_READ_ONLY] = "PRAGMA writable_schema = ON;" COMMON_SETTINGS,
    [DATABASE_IMMUTABLE] = "PRAGMA writable_schema = ON;" COMMON_SETTINGS,
};

static zjms_err_t explain(const database_t *self, int code, int cause)
{
    const char *message = sqlite3_errstr(code);
    switch (code & 0xff) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return error_set(ZJMS_ECORRUPT, "%s is damaged (%s); " SALVAGE_ADVICE, self->path, message);
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
        return error_set(ZJMS_ECORRUPT, "%s is damaged (%s); " SALVAGE_ADVICE, self->path,
                         sqlite3_errmsg(self->handle));
    case SQLITE_NOMEM:
        return error_no_memory();
    case SQLITE_BUSY:
        return error_set(ZJMS_EBUSY, "another program has locked %s", self->path);
    case SQLITE_FULL:
        return error_from_errno(ENOSPC, "cannot write %s", self->path);
    default: {
        zjms_err_t err = error_from_errno(cause, "cannot use %s (%s)", self->path, message);
        return cause == EFBIG ? ZJMS_EFULL : err;
    }
    }
}

/* Callers clear errno first, since SQLite does not keep it for every failure. */
static bool check(database_t *self, int code)
{
    if (code != SQLITE_OK && database_is_ok(self))
        database_fail(self, explain(self, code, errno));
    return code == SQLITE_OK;
}

static int open_immutable(database_t *self, const char *path, const char *vfs)
{
    buffer_t uri = {0};
    buffer_printf(&uri, "file:");
    for (; *path; path++)
        buffer_printf(&uri, "%%%02x", (unsigned char)*path);
    buffer_printf(&uri, "?immutable=1");
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    int code = uri.failed ? SQLITE_NOMEM : sqlite3_open_v2(uri.data, &self->handle, flags, vfs);
    buffer_free(&uri);
    return code;
}

zjms_err_t database_open(database_t *self, const char *path, database_mode_t mode, reporter_t reporter)
{
    *self = (database_t){.folder_fd = -1, .reporter = reporter, .path = strdup(path ? path : ":memory:")};
    if (!self->path)
        return error_no_memory();
    path_t name;
    const char *vfs;
    zjms_err_t err = long_path_resolve(path, &name, &vfs, &self->folder_fd);
    if (err != ZJMS_OK)
        return err;
    int access = mode == DATABASE_READ_ONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    errno = 0;
    int code = mode == DATABASE_IMMUTABLE
                   ? open_immutable(self, name.text, vfs)
                   : sqlite3_open_v2(name.text, &self->handle, access | SQLITE_OPEN_NOMUTEX, vfs);
    if (check(self, code)) {
        sqlite3_busy_timeout(self->handle, BUSY_TIMEOUT_MS);
        /* A store that is refused must be left as it was. */
        sqlite3_db_config(self->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        database_script(self, settings[mode]);
    }
    return database_status(self);
}

void database_close(database_t *self)
{
    if (!self->path)
        return;
    for (size_t i = 0; i < DATABASE_STATEMENTS; i++)
        sqlite3_finalize(self->prepared[i].statement);
    sqlite3_close(self->handle);
    if (self->folder_fd >= 0)
        close(self->folder_fd);
    free(self->path);
    positions_free(&self->damaged);
    buffer_free(&self->shared);
    buffer_free(&self->packed);
    *self = (database_t){0};
}

static sqlite3_stmt *prepare(database_t *self, const char *sql)
{
    size_t i = 0;
    while (i < DATABASE_STATEMENTS && self->prepared[i].sql && self->prepared[i].sql != sql)
        i++;
    assert(i < DATABASE_STATEMENTS);
    errno = 0;
    if (!self->prepared[i].sql && check(self, sqlite3_prepare_v3(self->handle, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                                                 &self->prepared[i].statement, NULL)))
        self->prepared[i].sql = sql;
    return self->prepared[i].statement;
}

static int bind_parameter(sqlite3_stmt *statement, int index, const parameter_t *parameter)
{
    if (parameter->type == PARAMETER_NULL)
        return sqlite3_bind_null(statement, index);
    if (parameter->type == PARAMETER_NUMBER)
        return sqlite3_bind_int64(statement, index, parameter->number);
    slice_t blob = parameter->blob;
    return sqlite3_bind_blob64(statement, index, blob.data ? blob.data : "", blob.size, SQLITE_STATIC);
}

sqlite3_stmt *database_query(database_t *self, const char *sql, const parameter_t *parameters, size_t count)
{
    sqlite3_stmt *statement = self->handle && database_is_ok(self) ? prepare(self, sql) : NULL;
    sqlite3_reset(statement);
    for (size_t i = 0; statement && i < count; i++)
        check(self, bind_parameter(statement, (int)i + 1, &parameters[i]));
    return statement;
}

bool database_step(database_t *self, sqlite3_stmt *statement)
{
    if (!statement || !database_is_ok(self))
        return false;
    errno = 0;
    int code = sqlite3_step(statement);
    if (code == SQLITE_ROW)
        return true;
    if (code != SQLITE_DONE)
        check(self, code);
    sqlite3_reset(statement);
    return false;
}

void database_run(database_t *self, const char *sql, const parameter_t *parameters, size_t count)
{
    sqlite3_stmt *statement = database_query(self, sql, parameters, count);
    while (database_step(self, statement))
        continue;
}

int64_t database_number(database_t *self, const char *sql, const parameter_t *parameters, size_t count)
{
    sqlite3_stmt *statement = database_query(self, sql, parameters, count);
    int64_t number = database_step(self, statement) ? column_time(statement, 0) : NEVER;
    sqlite3_reset(statement);
    return number;
}

void database_script(database_t *self, const char *sql)
{
    errno = 0;
    if (database_is_ok(self))
        check(self, sqlite3_exec(self->handle, sql, NULL, NULL, NULL));
}

void database_reset_queries(database_t *self)
{
    for (size_t i = 0; i < DATABASE_STATEMENTS && self->prepared[i].sql; i++)
        if (sqlite3_stmt_busy(self->prepared[i].statement))
            sqlite3_reset(self->prepared[i].statement);
}

slice_t column_blob(sqlite3_stmt *statement, int column)
{
    const char *data = sqlite3_column_blob(statement, column);
    return data ? (slice_t){data, (size_t)sqlite3_column_bytes(statement, column)} : slice_of("");
}

int64_t column_time(sqlite3_stmt *statement, int column)
{
    return sqlite3_column_type(statement, column) == SQLITE_NULL ? NEVER : sqlite3_column_int64(statement, column);
}

zjms_err_t database_status(const database_t *self)
{
    return database_is_ok(self) ? ZJMS_OK : error_restore(&self->failure);
}

void database_fail(database_t *self, zjms_err_t err)
{
    if (database_is_ok(self) && err != ZJMS_OK)
        error_save(&self->failure, err);
}

bool database_clear_corruption(database_t *self)
{
    if (self->failure.code != ZJMS_ECORRUPT)
        return false;
    self->failure.code = ZJMS_OK;
    return true;
}

void reporter_printf(reporter_t reporter, const char *format, ...)
{
    if (!reporter.call)
        return;
    char sentence[2 * ERROR_DETAIL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    reporter.call(reporter.user, sentence);
}

static bool database_in_transaction(const database_t *self)
{
    return !sqlite3_get_autocommit(self->handle);
}

static uint64_t pages_written(const database_t *self, bool reset)
{
    int count = 0, unused;
    sqlite3_db_status(self->handle, SQLITE_DBSTATUS_CACHE_WRITE, &count, &unused, reset);
    return (uint64_t)count;
}

void database_begin(database_t *self)
{
    if (database_in_transaction(self))
        return;
    self->work = 0;
    pages_written(self, true);
    database_run(self, "BEGIN", NO_PARAMETERS);
}

void database_commit(database_t *self)
{
    database_reset_queries(self);
    database_run(self, "COMMIT", NO_PARAMETERS);
}

void database_rollback(database_t *self)
{
    database_reset_queries(self);
    self->failure.code = ZJMS_OK;
    self->cached = (totals_entry_t){0};
    buffer_free(&self->shared);
    if (database_in_transaction(self))
        database_run(self, "ROLLBACK", NO_PARAMETERS);
}

uint64_t database_work(const database_t *self)
{
    uint64_t spilled = pages_written(self, false) * DATABASE_PAGE_SIZE;
    return MAX(self->work, spilled);
}

void database_checkpoint(database_t *self, bool truncate)
{
    if (!database_is_ok(self))
        return;
    database_reset_queries(self);
    sqlite3_busy_timeout(self->handle, 0);
    errno = 0;
    int mode = truncate ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_PASSIVE;
    int code = sqlite3_wal_checkpoint_v2(self->handle, NULL, mode, NULL, NULL);
    if (code != SQLITE_BUSY)
        check(self, code);
    sqlite3_busy_timeout(self->handle, BUSY_TIMEOUT_MS);
}
