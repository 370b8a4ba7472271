#include "store/postgresql/postgresql.h"

#include <inttypes.h>
#include <stdlib.h>

#include "store/db/database_source.h"
#include "store/db/reads.h"
#include "store/ops.h"
#include "store/postgresql/garbage.h"
#include "store/postgresql/scratch.h"
#include "store/postgresql/table_source.h"

enum {
    /* A batch this large goes straight to the tables, so that its messages are written only once. */
    DIRECT_SIZE = 32 * 1024,
    /* These bound a checkpoint's pause, and what a take-over must read. */
    JOURNAL_SIZE = 1024 * 1024,
    JOURNAL_OPERATIONS = 8192,
    /* A checkpoint costs two statements for each queue, however few references it gives them. */
    JOURNAL_REPEATS = 128 * 1024,
    UPKEEP_PERIOD_MS = 500,
    /* Records are removed a while after they expire, so that many go at once. */
    EXPIRY_SLACK_MS = 60 * 1000,
    LARGE_WRITE_SIZE = 8 * 1024 * 1024,
    PROBE_PATIENCE_MS = 10000,
};

typedef struct {
    store_t base;
    session_t session;
    scratch_t scratch;
    uint64_t max_disk;
    store_stats_t stats;
    int64_t upkeep_ms;

    /* The write batch whose changes are pending but not known to be committed, until store_apply succeeds. */
    struct {
        bool is_open;
        size_t start;      /* of its changes among the pending bytes */
        uint64_t sequence; /* the session's when they were added */
        failure_t failure;
    } batch;
} postgresql_t;

static void want_upkeep(postgresql_t *self, int64_t delay_ms)
{
    int64_t time_ms = clock_boot_ms() + delay_ms;
    self->upkeep_ms = MIN(self->upkeep_ms, time_ms);
}

static void upkeep(store_t *base)
{
    postgresql_t *self = (postgresql_t *)base;
    session_t *session = &self->session;
    self->upkeep_ms = NEVER;
    bool was_idle = pending_count(&session->pending) == 0 && !session->has_garbage;
    bool collects = session->next_expiry_ms <= clock_boot_ms() + base->clock_offset_ms - EXPIRY_SLACK_MS;
    zjms_err_t err = was_idle && !collects ? ZJMS_OK : session_resume(session);
    if (err == ZJMS_OK && !was_idle)
        err = session_checkpoint(session);
    if (err == ZJMS_OK && (session->has_garbage || collects))
        err = garbage_collect(session);
    self->stats.failures += err != ZJMS_OK;
    if (scratch_upkeep(&self->scratch) || (err == ZJMS_OK && session->has_garbage))
        want_upkeep(self, 0);
    else if (err != ZJMS_OK || self->scratch.tier.degraded || (!was_idle && session->largest_write > LARGE_WRITE_SIZE))
        want_upkeep(self, UPKEEP_PERIOD_MS);
    else if (session->largest_write > LARGE_WRITE_SIZE)
        sql_close(&session->sql); /* libpq keeps the memory that its largest statement needed */
    if (err == ZJMS_OK && session->next_expiry_ms < NEVER / 2)
        want_upkeep(self, time_left_ms(session->next_expiry_ms - base->clock_offset_ms) + EXPIRY_SLACK_MS);
}

static zjms_err_t write_batch(postgresql_t *self, slice_t changes)
{
    session_t *session = &self->session;
    pending_t *pending = &session->pending;
    zjms_err_t err = session_resume(session);
    if (err == ZJMS_OK && !self->batch.is_open) {
        self->batch.start = pending->bytes.size;
        self->batch.sequence = session->sequence;
        err = pending_add(pending, changes, self->base.clock_offset_ms);
        self->batch.is_open = err == ZJMS_OK;
    }
    if (err != ZJMS_OK || session->sequence > self->batch.sequence)
        return err;
    slice_t persistent = slice_after(buffer_slice(&pending->bytes), self->batch.start);
    /* Writing a batch twice is still cheaper than a row for each of many references. */
    if (persistent.size >= DIRECT_SIZE + (uint64_t)pending->repeats * KIB || pending->bytes.size >= JOURNAL_SIZE ||
        pending_count(pending) - pending->repeats >= JOURNAL_OPERATIONS || pending->repeats >= JOURNAL_REPEATS)
        return session_checkpoint(session);
    return session_append(session, persistent);
}

static zjms_err_t apply(store_t *base, slice_t changes)
{
    postgresql_t *self = (postgresql_t *)base;
    if (changes.size == 0)
        return ZJMS_OK;
    size_t persistent_count;
    zjms_err_t err = scratch_prepare(&self->scratch, changes, &persistent_count);
    if (err == ZJMS_OK && persistent_count > 0) {
        /* A connection that was merely broken should fail no send. */
        bool was_connected = sql_is_connected(&self->session.sql);
        err = write_batch(self, changes);
        if (err != ZJMS_OK && was_connected)
            err = write_batch(self, changes);
    }
    if (err != ZJMS_OK) {
        self->stats.failures++;
        if (err != ZJMS_EINVAL)
            error_save(&self->batch.failure, err);
        return err;
    }
    self->batch.is_open = false;
    self->batch.failure.code = ZJMS_OK;
    self->stats.write_batches++;
    scratch_apply(&self->scratch, changes, base->clock_offset_ms);
    want_upkeep(self, UPKEEP_PERIOD_MS);
    /* Busy clients may leave no idle time for it. */
    if (self->upkeep_ms < clock_boot_ms() - UPKEEP_PERIOD_MS)
        upkeep(base);
    return ZJMS_OK;
}

static zjms_err_t try_to_read(postgresql_t *self, slice_t reads, buffer_t *results)
{
    size_t size = results->size;
    table_source_t tables;
    database_source_t scratch;
    reader_t reader = {
        .sources = {table_source(&tables, &self->session), database_source(&scratch, &self->scratch.tier.database)},
        .clock_offset_ms = self->base.clock_offset_ms};
    zjms_err_t err = session_resume(&self->session);
    if (err == ZJMS_OK)
        err = scratch_catch_up(&self->scratch);
    if (err == ZJMS_OK)
        err = reader_answer(&reader, reads, results);
    zjms_err_t scratch_err = tier_recover(&self->scratch.tier);
    if (err == ZJMS_OK)
        err = scratch_err != ZJMS_OK ? scratch_err : sql_status(&self->session.sql);
    if (err != ZJMS_OK) {
        results->size = size;
        results->failed = false;
    }
    return err;
}

static zjms_err_t read_store(store_t *base, slice_t reads, buffer_t *results)
{
    postgresql_t *self = (postgresql_t *)base;
    if (reads.size == 0)
        return ZJMS_OK;
    bool was_connected = sql_is_connected(&self->session.sql);
    zjms_err_t err = try_to_read(self, reads, results);
    if (err != ZJMS_OK && was_connected)
        err = try_to_read(self, reads, results);
    self->stats.failures += err != ZJMS_OK;
    want_upkeep(self, UPKEEP_PERIOD_MS);
    return err;
}

static zjms_err_t query_host(postgresql_t *self, const char *query, sql_rows_t *rows)
{
    session_t *session = &self->session;
    *rows = (sql_rows_t){0};
    zjms_err_t err = session_resume(session);
    if (err != ZJMS_OK)
        return err;
    session_checkpoint(session);
    *rows = sql_query(&session->sql, query, PARAMETERS(NUMBER(session->host)));
    return sql_status(&session->sql);
}

static zjms_err_t each_record(store_t *base, store_record_fn *visit, void *user)
{
    sql_rows_t rows;
    zjms_err_t err = query_host((postgresql_t *)base,
                                "SELECT kind, key, value FROM (SELECT * FROM zjms_records WHERE host = $1"
                                " AND expires IS NULL OFFSET 0) AS lasting ORDER BY kind, key",
                                &rows);
    while (err == ZJMS_OK && sql_rows_next(&rows))
        err = visit(user, (record_kind_t)sql_number(&rows, 0), sql_bytes(&rows, 1), sql_bytes(&rows, 2));
    sql_rows_free(&rows);
    return err;
}

static zjms_err_t each_totals(store_t *base, store_totals_fn *visit, void *user)
{
    sql_rows_t rows;
    zjms_err_t err = query_host((postgresql_t *)base, TOTALS_QUERY, &rows);
    while (sql_rows_next(&rows)) {
        totals_t totals = tables_read_totals(&rows);
        visit(user, &totals);
    }
    sql_rows_free(&rows);
    return err;
}

static uint64_t returning_space(const store_t *base)
{
    const postgresql_t *self = (const postgresql_t *)base;
    return self->session.pending.bytes.size + self->scratch.tier.waiting_size;
}

static uint64_t used_size(const postgresql_t *self)
{
    return self->session.stored_size + self->scratch.tier.used_size + returning_space(&self->base);
}

/* The database's own free space is unknown. When it is full, writes fail. */
static zjms_err_t free_space(store_t *base, uint64_t *bytes)
{
    const postgresql_t *self = (postgresql_t *)base;
    *bytes = 0;
    if (self->batch.failure.code != ZJMS_OK)
        return error_restore(&self->batch.failure);
    if (self->scratch.failure.code != ZJMS_OK)
        return error_restore(&self->scratch.failure);
    *bytes = less_or_zero(self->max_disk ? self->max_disk : INT64_MAX, used_size(self));
    if (*bytes == 0)
        return error_set(ZJMS_EFULL,
                         "the store has reached max_disk (%" PRIu64 " bytes); consume messages or raise the limit",
                         self->max_disk);
    return ZJMS_OK;
}

static void set_max_disk(store_t *base, uint64_t bytes)
{
    ((postgresql_t *)base)->max_disk = bytes;
}

static int64_t deadline(const store_t *base)
{
    return ((const postgresql_t *)base)->upkeep_ms;
}

static store_stats_t stats(const store_t *base)
{
    const postgresql_t *self = (const postgresql_t *)base;
    store_stats_t stats = self->stats;
    stats.disk_bytes = used_size(self);
    stats.sequence = self->session.sequence;
    stats.syncs = self->session.commits;
    return stats;
}

static void close_store(store_t *base)
{
    postgresql_t *self = (postgresql_t *)base;
    session_close(&self->session);
    scratch_close(&self->scratch);
    free(self);
}

static const store_ops_t operations = {
    .close = close_store,
    .each_record = each_record,
    .each_totals = each_totals,
    .apply = apply,
    .read = read_store,
    .free_space = free_space,
    .returning_space = returning_space,
    .set_max_disk = set_max_disk,
    .deadline = deadline,
    .upkeep = upkeep,
    .stats = stats,
};

zjms_err_t postgresql_open(const store_config_t *config, lease_t *lease, store_t **self_p)
{
    *self_p = NULL;
    postgresql_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    session_t *session = &self->session;
    session->lease = lease;
    session->reporter = (reporter_t){config->warn, config->user};
    scratch_init(&self->scratch, config->folder, session->reporter);
    zjms_err_t err = session_open(session);
    if (err != ZJMS_OK) {
        close_store(&self->base);
        return err;
    }
    self->base = (store_t){&operations, session->identity, session->was_restored, session->clock_offset_ms};
    self->max_disk = config->max_disk;
    self->upkeep_ms = clock_boot_ms() + UPKEEP_PERIOD_MS;
    *self_p = &self->base;
    return ZJMS_OK;
}

zjms_err_t postgresql_probe(const char *conninfo)
{
    conninfo_t parsed;
    sql_t sql = {.conninfo = &parsed, .patience_ms = PROBE_PATIENCE_MS};
    zjms_err_t err = conninfo_parse(conninfo, &parsed);
    if (err == ZJMS_OK)
        err = sql_connect(&sql, NULL, SESSION_PREFIX "check");
    if (err == ZJMS_OK)
        err = tables_open(&sql, false);
    if (err == ZJMS_ENOTFOUND)
        err = tables_check_may_create(&sql);
    sql_close(&sql);
    return err;
}
