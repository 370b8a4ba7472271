/*
 * Copies one snapshot of a host into a SQLite database, and applies its journal there. A check does the same in memory,
 * without the messages' bytes.
 */
#include <inttypes.h>

#include "store/db/rows.h"
#include "store/db/shared_bodies.h"
#include "store/db/totals.h"
#include "store/postgresql/admin.h"
#include "store/postgresql/pending.h"
#include "store/postgresql/references.h"
#include "store/postgresql/term.h"
#include "store/tier.h"

enum { PATIENCE_MS = 60000 };

typedef struct {
    sql_t sql;
    int64_t host;
    bool keeps_bytes;
    store_report_t *report;
    tier_t target;
    positions_t damaged;
    uint64_t expected; /* how many messages the queues' totals promise */
    uint64_t seen;
    uint64_t shared_weight; /* of the references in the heads */
} backup_t;

static void note_finding(void *user, const char *sentence)
{
    store_report_t *report = user;
    report->findings++;
    if (report->finding)
        report->finding(report->user, sentence);
}

static zjms_err_t take_snapshot(backup_t *self, const char *name, progress_t *progress)
{
    sql_t *sql = &self->sql;
    int64_t offset_ms;
    tables_measure_clock(sql, &offset_ms);
    sql_send(sql, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", NO_PARAMETERS);
    sql_rows_t rows =
        sql_query(sql,
                  "SELECT host, identity, clock_shift, (SELECT coalesce(max(sequence), 0) FROM zjms_journal"
                  " WHERE host = zjms_hosts.host) FROM zjms_hosts WHERE name = $1",
                  PARAMETERS(TEXT(name)));
    zjms_err_t err = sql_status(sql);
    if (err == ZJMS_OK && (!sql_rows_next(&rows) || sql_bytes(&rows, 1).size != UID_SIZE))
        err = error_set(ZJMS_ENOTFOUND, "%s has no host named %s", sql->conninfo->place, name);
    if (err == ZJMS_OK) {
        self->host = sql_number(&rows, 0);
        *progress =
            (progress_t){.sequence = (uint64_t)sql_number(&rows, 3), .clock_anchor = clock_anchor_of_this_boot()};
        memcpy(progress->host.bytes, sql_bytes(&rows, 1).data, UID_SIZE);
        progress->clock_anchor.offset_ms = offset_ms + sql_number(&rows, 2);
        progress->clock_anchor.boot = (uid128_t){0}; /* no delivery log will match the copy */
    }
    sql_rows_free(&rows);
    return err;
}

static void commit_target(backup_t *self)
{
    database_t *target = &self->target.database;
    shared_bodies_save(target);
    totals_save(target);
    database_commit(target);
    database_checkpoint(target, false);
    database_begin(target);
    sql_fail(&self->sql, database_status(target));
}

static void copy_totals(backup_t *self)
{
    sql_rows_t rows = sql_query(&self->sql, TOTALS_QUERY, PARAMETERS(NUMBER(self->host)));
    while (sql_rows_next(&rows)) {
        totals_t totals = tables_read_totals(&rows);
        self->expected += totals.count;
        if (totals.next_counter > 0)
            totals_note_position(&self->target.database, totals.queue, totals.next_counter - 1);
    }
    sql_rows_free(&rows);
}

static void copy_record(backup_t *self, const sql_rows_t *rows)
{
    stored_record_t record = {.kind = (record_kind_t)sql_number(rows, 0),
                              .key = sql_bytes(rows, 1),
                              .value = self->keeps_bytes ? sql_bytes(rows, 2) : slice_of(""),
                              .expires_ms = sql_number(rows, 3)};
    records_set(&self->target.database, &record);
}

static void report_damage(backup_t *self, position_range_t span, uint32_t messages)
{
    if (!sql_is_connected(&self->sql))
        return;
    self->report->damaged_messages += messages;
    head_report_damage_in(self->sql.conninfo->place, (reporter_t){note_finding, self->report}, &self->damaged, span);
}

/* The messages of a damaged one are taken out of the head. */
static void copy_shared_bodies(backup_t *self, head_t *head)
{
    database_t *target = &self->target.database;
    const row_part_t *asked[HEAD_MAX_PARTS];
    size_t count = 0;
    for (uint32_t i = 0; i < head->part_count; i++) {
        uint64_t id = head_reference(head, i);
        if (id == 0 || shared_bodies_have(target, id))
            continue;
        references_ask_body(&self->sql, self->host, id);
        asked[count++] = &head->parts[i];
    }
    if (count > 0)
        sql_commit(&self->sql);
    buffer_t body = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t id = asked[i]->shared_id;
        buffer_clear(&body);
        if (!references_take_body(&self->sql, id, &body))
            report_damage(self, head_part_span(head, asked[i]), head_settle_part(head, asked[i]));
        else if (!shared_bodies_have(target, id))
            shared_bodies_add(target, id, self->keeps_bytes ? buffer_slice(&body) : slice_of(""));
    }
    buffer_free(&body);
}

/* Other damage would make the counts differ too, and so would the rows of dropped queues, which are not read. */
static void check_shared_counts(backup_t *self)
{
    sql_rows_t rows = sql_query(&self->sql,
                                "SELECT " SHARED_WEIGHT_SUM "::bigint FROM zjms_shared WHERE host = $1"
                                " HAVING NOT EXISTS (SELECT FROM zjms_queues WHERE host = $1 AND dropped)",
                                PARAMETERS(NUMBER(self->host)));
    if (self->report->findings == 0 && sql_rows_next(&rows) && (uint64_t)sql_number(&rows, 0) != self->shared_weight)
        reporter_printf((reporter_t){note_finding, self->report}, SHARED_WEIGHT_FINDING, self->sql.conninfo->place);
    sql_rows_free(&rows);
}

static void copy_row(backup_t *self, const sql_rows_t *rows)
{
    head_t head;
    batch_t batches[HEAD_MAX_PARTS];
    tables_read_head(rows, &head);
    uint32_t live = head.intact ? head_live(&head).count : head.count;
    self->seen += live;
    self->shared_weight += head.intact ? shared_weight_of(&head) : 0;
    if (!head_scan_batches(&head, sql_bytes(rows, ROW_BODY_COLUMN), batches)) {
        report_damage(self, head.span, live);
        return;
    }
    copy_shared_bodies(self, &head);
    for (uint32_t i = 0; i < head.part_count && !self->keeps_bytes; i++)
        batches[i].messages.size = 0;
    rows_copy(&self->target.database, &head, batches);
}

/* Pages are bounded by bytes as well as by rows, since one row may be very large. */
static void copy_rows(backup_t *self)
{
    for (int64_t queue = 0, last = -1, count = 1; count > 0; commit_target(self)) {
        sql_rows_t rows =
            sql_query(&self->sql,
                      "SELECT " ROW_COLUMNS ", body FROM (SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING)"
                      " - size AS before FROM (SELECT * FROM zjms_rows WHERE host = $1"
                      " AND (queue, last) > ($2, $3) AND " NOT_DROPPED " ORDER BY queue, last LIMIT 1024)"
                      " AS page) AS sized WHERE before < 8388608",
                      PARAMETERS(NUMBER(self->host), NUMBER(queue), NUMBER(last)));
        for (count = rows.count; sql_rows_next(&rows); queue = sql_number(&rows, 0), last = sql_number(&rows, 1))
            copy_row(self, &rows);
        sql_rows_free(&rows);
    }
}

static void copy_records(backup_t *self)
{
    sql_send(&self->sql,
             "DECLARE records CURSOR FOR SELECT kind, key, value, expires FROM zjms_records WHERE host = $1",
             PARAMETERS(NUMBER(self->host)));
    for (int count = 1; count > 0; commit_target(self)) {
        sql_rows_t rows = sql_query(&self->sql, "FETCH 4096 FROM records", NO_PARAMETERS);
        for (count = rows.count; sql_rows_next(&rows);)
            copy_record(self, &rows);
        sql_rows_free(&rows);
    }
}

static zjms_err_t apply_journal(backup_t *self, uint64_t sequence)
{
    pending_t pending = {0};
    zjms_err_t err = tables_read_journal(&self->sql, self->host, &pending);
    if (err == ZJMS_OK && !tier_reserve(&self->target, pending_count(&pending), pending.bytes.size))
        err = error_no_memory();
    for (size_t i = 0; err == ZJMS_OK && i < pending_count(&pending); i++) {
        operation_t operation = pending_operations(&pending)[i];
        operation.sequence = sequence;
        tier_add(&self->target, operation, (slice_t){pending.bytes.data + operation.location.offset, operation.size});
    }
    pending_free(&pending);
    return err == ZJMS_OK ? tier_commit(&self->target, sequence, false) : err;
}

static void count_queue(void *user, const totals_t *totals)
{
    store_report_t *report = user;
    report->queues += totals->count > 0;
    report->messages += totals->count;
}

static zjms_err_t copy_all(backup_t *self, const char *copy, const progress_t *progress)
{
    zjms_err_t err = tier_open(&self->target, copy, DATABASE_UNSYNCED, (reporter_t){0}, progress);
    if (err != ZJMS_OK)
        return err;
    database_t *target = &self->target.database;
    database_begin(target);
    copy_totals(self);
    copy_records(self);
    copy_rows(self);
    check_shared_counts(self);
    if ((err = apply_journal(self, progress->sequence)) != ZJMS_OK)
        return err;
    if (self->seen < self->expected) {
        reporter_printf((reporter_t){note_finding, self->report}, "%" PRIu64 " stored messages are missing",
                        self->expected - self->seen);
        self->report->damaged_messages += self->expected - self->seen;
    }
    totals_each(target, count_queue, self->report);
    self->report->records = (uint64_t)database_number(target, "SELECT count(*) FROM records", NO_PARAMETERS);
    return tier_trim(&self->target);
}

static zjms_err_t copy_host(const void *source, const char *copy, store_report_t *report)
{
    const postgresql_host_t *host = source;
    *report = (store_report_t){.finding = report->finding, .user = report->user, .version = store_schema.version};
    conninfo_t conninfo;
    progress_t progress;
    backup_t self = {
        .sql = {.conninfo = &conninfo, .patience_ms = PATIENCE_MS}, .keeps_bytes = copy != NULL, .report = report};
    zjms_err_t err = conninfo_parse(host->conninfo, &conninfo);
    if (err == ZJMS_OK)
        err = sql_connect(&self.sql, NULL, SESSION_PREFIX "backup");
    if (err == ZJMS_OK)
        err = tables_open(&self.sql, false);
    if (err == ZJMS_OK)
        err = take_snapshot(&self, host->host, &progress);
    if (err == ZJMS_OK)
        err = copy_all(&self, copy, &progress);
    tier_close(&self.target);
    sql_close(&self.sql);
    positions_free(&self.damaged);
    return err;
}

zjms_err_t postgresql_check(const postgresql_host_t *host, store_report_t *report)
{
    zjms_err_t err = copy_host(host, NULL, report);
    if (err == ZJMS_OK && report->findings > 0)
        return error_set(ZJMS_ECORRUPT, "the host %s is damaged; a backup and a restore leave the damage out",
                         host->host);
    return err;
}

zjms_err_t postgresql_backup(const postgresql_host_t *host, const char *file, store_report_t *report)
{
    return store_backup_with(copy_host, host, file, report);
}
