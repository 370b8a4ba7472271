#include "store/db/schema.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "store/util/checksum.h"

/*
 * The columns keep their released names: `horizon` is the confirmed sequence, `stamp` the clock anchor, `weight` the
 * mean message size, `marks` the delivery counts and `run` the message batches.
 *
 * A row is a small head, which settling rewrites, and a body, which it does not. Heads are keyed by their last position
 * so that one seek finds the row that holds a position. Times are on the store's clock; only delayed rows have `due`,
 * and only the others `expires`.
 */
static const char *const steps[] = {
    "CREATE TABLE progress (id INTEGER PRIMARY KEY, host BLOB, sequence INTEGER, horizon INTEGER, stamp BLOB,"
    " checksum INTEGER);"
    "CREATE TABLE queues (id INTEGER PRIMARY KEY, count INTEGER, delayed INTEGER, bytes INTEGER,"
    " next_counter INTEGER, dropped INTEGER, checksum INTEGER);"
    "CREATE INDEX queues_dropped ON queues (id) WHERE dropped;"
    "CREATE TABLE heads (queue INTEGER, last INTEGER, count INTEGER, weight INTEGER, body INTEGER, size INTEGER,"
    " body_checksum INTEGER, expires INTEGER, due INTEGER, sparse INTEGER, checksum INTEGER, marks BLOB,"
    " PRIMARY KEY (queue, last)) WITHOUT ROWID;"
    "CREATE INDEX heads_due ON heads (due, last) WHERE due IS NOT NULL;"
    "CREATE INDEX heads_expiring ON heads (expires) WHERE expires IS NOT NULL;"
    "CREATE INDEX heads_expiring_by_queue ON heads (queue, expires) WHERE expires IS NOT NULL;"
    "CREATE INDEX heads_sparse ON heads (queue, last) WHERE sparse;"
    "CREATE TABLE bodies (id INTEGER PRIMARY KEY, run BLOB);"
    "CREATE TABLE records (id INTEGER PRIMARY KEY, kind INTEGER, key BLOB, expires INTEGER, checksum INTEGER,"
    " value BLOB, UNIQUE (kind, key));"
    "CREATE INDEX records_lasting ON records (kind, key) WHERE expires IS NULL;"
    "CREATE INDEX records_expiring ON records (expires) WHERE expires IS NOT NULL;",
    /* In version 2 a row may hold several batches, and refer to shared bodies, whose bytes are in `bodies` too. */
    "CREATE TABLE shared (id INTEGER PRIMARY KEY, refs INTEGER, body INTEGER, body_checksum INTEGER, checksum INTEGER);"
    "CREATE INDEX shared_unused ON shared (body) WHERE refs = 0;",
};

const schema_t store_schema = {steps, COUNT_OF(steps)};

static zjms_err_t refuse_newer(const char *path, int64_t version, const schema_t *schema)
{
    return error_set(ZJMS_EUNSUPPORTED,
                     "%s has store version %" PRId64 " and this zjms knows only up to %" PRIu32
                     "; it was left untouched, so use the newer zjms that wrote it",
                     path, version, schema->version);
}

zjms_err_t schema_check_file(const folder_t *folder)
{
    enum { VERSION_WORD = 15, APPLICATION_WORD = 17 };
    uint32_t words[APPLICATION_WORD + 1];
    int fd = openat(folder->fd, FILE_DATABASE, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ZJMS_OK;
    bool is_store =
        read(fd, words, sizeof words) == sizeof words && be32toh(words[APPLICATION_WORD]) == SCHEMA_APPLICATION_ID;
    close(fd);
    if (is_store && be32toh(words[VERSION_WORD]) > store_schema.version)
        return refuse_newer(folder_path(folder, FILE_DATABASE).text, be32toh(words[VERSION_WORD]), &store_schema);
    return ZJMS_OK;
}

uint32_t schema_version(database_t *database, const schema_t *schema)
{
    int64_t version = database_number(database, "PRAGMA user_version", NO_PARAMETERS);
    int64_t application = database_number(database, "PRAGMA application_id", NO_PARAMETERS);
    bool is_empty = database_number(database, "SELECT count(*) FROM sqlite_master", NO_PARAMETERS) == 0;
    if (!database_is_ok(database) || is_empty)
        return 0;
    if (application != SCHEMA_APPLICATION_ID || version < 1)
        database_fail(database, error_set(ZJMS_ECORRUPT, "%s is not a zjms store", database->path));
    else if (version > schema->version)
        database_fail(database, refuse_newer(database->path, version, schema));
    return (uint32_t)version;
}

void schema_upgrade(database_t *database, const schema_t *schema)
{
    char sql[160];
    uint32_t version = schema_version(database, schema);
    if (version == 0) {
        /* An empty file has nothing to roll back to, so it needs no journal on the disk. */
        snprintf(sql, sizeof sql,
                 "PRAGMA journal_mode = MEMORY; PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL",
                 DATABASE_PAGE_SIZE);
        database_script(database, sql);
    }
    database_begin(database);
    for (; version < schema->version && database_is_ok(database); version++) {
        database_script(database, schema->steps[version]);
        snprintf(sql, sizeof sql, "PRAGMA application_id = %d; PRAGMA user_version = %" PRIu32, SCHEMA_APPLICATION_ID,
                 version + 1);
        database_script(database, sql);
    }
}

static uint32_t progress_checksum(slice_t host, uint64_t sequence, uint64_t confirmed_sequence, slice_t clock_anchor)
{
    const int64_t numbers[] = {(int64_t)sequence, (int64_t)confirmed_sequence};
    return checksum_bytes(checksum_bytes(checksum_numbers(0, numbers, COUNT_OF(numbers)), host), clock_anchor);
}

void progress_load(database_t *database, progress_t *progress)
{
    *progress = (progress_t){0};
    bool intact = false;
    sqlite3_stmt *row =
        database_query(database, "SELECT host, sequence, horizon, stamp, checksum FROM progress", NO_PARAMETERS);
    if (database_step(database, row)) {
        slice_t host = column_blob(row, 0), clock_anchor = column_blob(row, 3);
        progress->sequence = (uint64_t)sqlite3_column_int64(row, 1);
        progress->confirmed_sequence = (uint64_t)sqlite3_column_int64(row, 2);
        if (host.size == UID_SIZE && clock_anchor.size == CLOCK_ANCHOR_SIZE) {
            memcpy(progress->host.bytes, host.data, UID_SIZE);
            progress->clock_anchor = clock_anchor_decode(clock_anchor.data);
            intact = sqlite3_column_int64(row, 4) ==
                     progress_checksum(host, progress->sequence, progress->confirmed_sequence, clock_anchor);
        }
        sqlite3_reset(row);
    }
    if (!intact && database_is_ok(database))
        database_fail(database,
                      error_set(ZJMS_ECORRUPT, "the host id in %s is damaged; " SALVAGE_ADVICE, database->path));
}

void progress_save(database_t *database, const progress_t *progress)
{
    char bytes[CLOCK_ANCHOR_SIZE];
    clock_anchor_encode(&progress->clock_anchor, bytes);
    slice_t host = uid_slice(&progress->host), clock_anchor = {bytes, CLOCK_ANCHOR_SIZE};
    uint32_t checksum = progress_checksum(host, progress->sequence, progress->confirmed_sequence, clock_anchor);
    database_run(database, "REPLACE INTO progress VALUES (1, ?, ?, ?, ?, ?)",
                 PARAMETERS(BLOB(host), NUMBER(progress->sequence), NUMBER(progress->confirmed_sequence),
                            BLOB(clock_anchor), NUMBER(checksum)));
}
