/* Replaces a host's rows with those of a backup, which is first checked and upgraded in a folder of the home. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/db/shared_bodies.h"
#include "store/db/totals.h"
#include "store/postgresql/admin.h"
#include "store/postgresql/postgresql.h"
#include "store/postgresql/references.h"
#include "store/postgresql/term.h"
#include "store/tier.h"
#include "store/util/checksum.h"

enum { PATIENCE_MS = 600000, ROWS_PER_ROUND_TRIP = 1024, REFERENCES_SIZE = 16 << 20 };

typedef struct {
    sql_t sql;
    int64_t host;
    tier_t source;
    size_t rows;
    references_t references;
} restore_t;

/* While this transaction has the lease's row locked, no standby can take it. */
static zjms_err_t lock_host(restore_t *self, const postgresql_host_t *host, bool *has_content)
{
    sql_t *sql = &self->sql;
    sql_send(sql, "BEGIN", NO_PARAMETERS);
    tables_add_host(sql, host->host, self->source.progress.host);
    sql_rows_t rows =
        sql_query(sql,
                  "SELECT host, CASE WHEN expires > " DATABASE_CLOCK_MS " THEN dispatcher END,"
                  " EXISTS (SELECT FROM zjms_journal WHERE host = zjms_hosts.host)"
                  " FROM zjms_hosts JOIN zjms_leases USING (host) WHERE name = $1 FOR UPDATE OF zjms_leases",
                  PARAMETERS(TEXT(host->host)));
    zjms_err_t err = sql_status(sql);
    if (err == ZJMS_OK && !sql_rows_next(&rows))
        err = error_set(ZJMS_ECORRUPT, "the host %s has no lease in %s", host->host, sql->conninfo->place);
    else if (err == ZJMS_OK && sql_bytes(&rows, 1).data)
        err = error_set(ZJMS_EBUSY, "the dispatcher %s is active for the host %s; stop its standbys, and then stop it",
                        sql_bytes(&rows, 1).data, host->host);
    if (err == ZJMS_OK) {
        self->host = sql_number(&rows, 0);
        *has_content = sql_number(&rows, 2);
    }
    sql_rows_free(&rows);
    return err;
}

static void replace_identity(restore_t *self)
{
    const progress_t *progress = &self->source.progress;
    clock_anchor_t now = clock_anchor_of_this_boot();
    now = clock_anchor_resume(&progress->clock_anchor, &now);
    int64_t offset_ms;
    tables_measure_clock(&self->sql, &offset_ms);
    sql_send(&self->sql, "UPDATE zjms_leases SET holder = NULL, home = NULL, membership = NULL WHERE host = $1",
             PARAMETERS(NUMBER(self->host)));
    sql_send(&self->sql,
             "UPDATE zjms_hosts SET identity = $2, holder = NULL, epoch = epoch + 1, clock_shift = $3, boot = '', made "
             "= DEFAULT"
             " WHERE host = $1",
             PARAMETERS(NUMBER(self->host), BLOB(uid_slice(&progress->host)), NUMBER(now.offset_ms - offset_ms)));
    sql_commit(&self->sql);
}

static void name_kept(const postgresql_host_t *host, const char *suffix, char kept[PATH_MAX])
{
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    snprintf(kept, PATH_MAX, "%s/replaced-%s-%d%s", host->home, stamp, (int)getpid(), suffix);
}

static zjms_err_t keep_old_content(const postgresql_host_t *host, store_report_t *report)
{
    name_kept(host, ".zjms", report->kept);
    return postgresql_backup(host, report->kept, &(store_report_t){0});
}

static void delete_old_content(restore_t *self)
{
    static const char *const statements[] = {
        "DELETE FROM zjms_journal WHERE host = $1",       "DELETE FROM zjms_queues WHERE host = $1",
        "DELETE FROM zjms_rows WHERE host = $1",          "DELETE FROM zjms_shared WHERE host = $1",
        "DELETE FROM zjms_shared_bodies WHERE host = $1", "UPDATE zjms_hosts SET shared_size = 0 WHERE host = $1",
        "DELETE FROM zjms_records WHERE host = $1"};
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        sql_send(&self->sql, statements[i], PARAMETERS(NUMBER(self->host)));
    sql_send(&self->sql, "INSERT INTO zjms_journal VALUES ($1, $2, 0, '')",
             PARAMETERS(NUMBER(self->host), NUMBER(self->source.progress.sequence)));
}

/* This only bounds the results that wait to be read. The transaction goes on. */
static void count_row(restore_t *self)
{
    if (++self->rows % ROWS_PER_ROUND_TRIP == 0)
        sql_commit(&self->sql);
}

static void copy_shared_bodies(restore_t *self)
{
    database_t *source = &self->source.database;
    sqlite3_stmt *query = database_query(source, "SELECT id FROM shared", NO_PARAMETERS);
    for (; database_step(source, query); count_row(self)) {
        uint64_t id = (uint64_t)sqlite3_column_int64(query, 0);
        slice_t body = shared_bodies_fetch(source, id);
        if (body.data)
            references_insert_body(&self->sql, self->host, id, body);
    }
}

/* Some bodies may have been wanted only by dropped queues. */
static void finish_shared_bodies(restore_t *self)
{
    references_send(&self->references, &self->sql, self->host, NULL);
    sql_send(&self->sql,
             "WITH unused AS (DELETE FROM zjms_shared WHERE host = $1 AND refs = 0 RETURNING id)"
             " DELETE FROM zjms_shared_bodies WHERE host = $1 AND id = ANY (ARRAY (SELECT id FROM unused))",
             PARAMETERS(NUMBER(self->host)));
}

static void copy_queue(void *user, const totals_t *totals)
{
    restore_t *self = user;
    database_t *source = &self->source.database;
    head_t head;
    batch_t batches[HEAD_MAX_PARTS];
    buffer_t body = {0};
    int64_t size = 0;
    sqlite3_stmt *query = head_seek(source, totals->queue, 0);
    while (head_next(source, query, &head) && head.span.queue == totals->queue && sql_is_connected(&self->sql)) {
        if (!head_fetch_batches(source, &head, batches))
            continue;
        buffer_clear(&body);
        for (uint32_t i = 0; i < head.part_count; i++)
            if (head.parts[i].shared_id == 0)
                batch_pack(&body, &batches[i]);
        if (body.failed)
            sql_fail(&self->sql, error_no_memory());
        head.size = (int64_t)body.size;
        head.body_checksum = checksum_bytes(0, buffer_slice(&body));
        tables_insert_row(&self->sql, self->host, &head, buffer_slice(&body));
        size += head.size;
        references_count(&self->references, &head, (live_t){0}, head_live(&head));
        if (self->references.changes.size >= REFERENCES_SIZE)
            references_send(&self->references, &self->sql, self->host, NULL);
        count_row(self);
    }
    buffer_free(&body);
    tables_add_totals(&self->sql, self->host, totals, size);
}

static void copy_records(restore_t *self)
{
    database_t *source = &self->source.database;
    sqlite3_stmt *query =
        database_query(source, "SELECT " RECORD_COLUMNS " FROM records WHERE kind <= ?", PARAMETERS(NUMBER(UINT8_MAX)));
    for (stored_record_t record; record_next(source, query, &record); count_row(self)) {
        record.value = records_find(source, record.kind, record.key, INT64_MIN);
        tables_set_record(&self->sql, self->host, &record);
    }
}

static zjms_err_t replace_host(restore_t *self, const postgresql_host_t *host, store_report_t *report)
{
    bool has_content = false;
    zjms_err_t err = sql_connect(&self->sql, NULL, SESSION_PREFIX "restore");
    if (err == ZJMS_OK)
        err = tables_open(&self->sql, true);
    if (err == ZJMS_OK)
        err = lock_host(self, host, &has_content);
    if (err != ZJMS_OK)
        return err;
    replace_identity(self);
    if (has_content && (err = keep_old_content(host, report)) != ZJMS_OK)
        return err;
    delete_old_content(self);
    copy_shared_bodies(self);
    totals_each(&self->source.database, copy_queue, self);
    finish_shared_bodies(self);
    copy_records(self);
    sql_fail(&self->sql, database_status(&self->source.database));
    sql_send(&self->sql, "COMMIT", NO_PARAMETERS);
    return sql_commit(&self->sql);
}

static void remove_folder(const char *path)
{
    const char *const files[] = {FILE_DATABASE, journal_names[0], journal_names[1]};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        path_t file;
        snprintf(file.text, sizeof file.text, "%.*s/%s", FOLDER_PATH_SIZE, path, files[i]);
        remove_database(file.text);
    }
    rmdir(path);
}

static zjms_err_t restore(const postgresql_host_t *host, const char *file, store_report_t *report)
{
    conninfo_t conninfo;
    zjms_err_t err = conninfo_parse(host->conninfo, &conninfo);
    if (err != ZJMS_OK)
        return err;
    path_t folder, database;
    snprintf(folder.text, sizeof folder.text, "%s/restoring-XXXXXX", host->home);
    if (!mkdtemp(folder.text))
        return error_from_errno(errno, "cannot make a folder in %s", host->home);
    snprintf(database.text, sizeof database.text, "%.*s/" FILE_DATABASE, FOLDER_PATH_SIZE, folder.text);
    restore_t self = {.sql = {.conninfo = &conninfo, .patience_ms = PATIENCE_MS}};
    err = store_restore(folder.text, file, report);
    if (err == ZJMS_OK)
        err = tier_open(&self.source, database.text, DATABASE_UNSYNCED, (reporter_t){0}, NULL);
    if (err == ZJMS_OK)
        err = replace_host(&self, host, report);
    if (err == ZJMS_OK) {
        path_t served;
        snprintf(served.text, sizeof served.text, "%s/" POSTGRESQL_SERVED, host->home);
        unlink(served.text);
    }
    sql_close(&self.sql);
    tier_close(&self.source);
    remove_folder(folder.text);
    return err;
}

/* If the embedded store stayed, a dispatcher that lost its `store` setting would deliver those messages again. */
zjms_err_t postgresql_restore(const postgresql_host_t *host, const char *file, store_report_t *report)
{
    path_t embedded, kept;
    snprintf(embedded.text, sizeof embedded.text, "%s/" STORE_FOLDER, host->home);
    if (!store_exists(embedded.text))
        return restore(host, file, report);
    folder_t folder;
    zjms_err_t err = folder_open(&folder, embedded.text, false);
    if (err == ZJMS_OK)
        err = folder_lock(&folder);
    if (err == ZJMS_OK)
        err = restore(host, file, report);
    name_kept(host, "", kept.text);
    if (err == ZJMS_OK && rename(embedded.text, kept.text) != 0)
        err = error_from_errno(errno, "the host was restored, but %s could not be moved aside", embedded.text);
    if (err == ZJMS_OK && !report->kept[0])
        memcpy(report->kept, kept.text, sizeof report->kept);
    folder_close(&folder);
    return err;
}
