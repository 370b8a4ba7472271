/*
 * To copy a store, its intact rows and records go into a new database, and the journal is applied to that. A check does
 * the same in memory, but copies only the heads of the rows that the journal touches, and just counts the other rows.
 * A shared body is read once, and a check then keeps only its id.
 */
#include "store/integrity_check.h"

#include <inttypes.h>

#include "store/db/rows.h"
#include "store/db/shared_bodies.h"
#include "store/db/totals.h"
#include "store/tier.h"

typedef struct {
    const integrity_plan_t *plan;
    store_report_t *report;
    reporter_t findings;
    database_t source;
    progress_t progress;
    journal_contents_t journal;
    tier_t target;
    positions_t touched; /* the positions that the journal changes */
    bool keep_all;
    uint64_t expected; /* how many messages the queues' totals promise */
    uint64_t seen;
    uint64_t shared_weight; /* of the references in the heads */
} integrity_check_t;

typedef struct {
    uint64_t queue;
    uint64_t position;
} row_key_t;

static void note_finding(void *user, const char *sentence)
{
    store_report_t *report = user;
    report->findings++;
    if (report->finding)
        report->finding(report->user, sentence);
}

static bool note_unreadable(integrity_check_t *self, const char *what)
{
    if (!database_clear_corruption(&self->source))
        return false;
    reporter_printf(self->findings, "part of the %s in %s cannot be read", what, self->source.path);
    return true;
}

static void load_progress(integrity_check_t *self)
{
    progress_load(&self->source, &self->progress);
    if (!note_unreadable(self, "host id"))
        return;
    self->progress.confirmed_sequence = 0;
    self->progress.clock_anchor = clock_anchor_of_this_boot();
    if (uid_is_none(self->progress.host))
        database_fail(&self->source, uid_random(&self->progress.host));
}

static zjms_err_t open_source(integrity_check_t *self)
{
    database_mode_t mode = self->plan->folder ? DATABASE_READ_ONLY : DATABASE_IMMUTABLE;
    zjms_err_t err = database_open(&self->source, self->plan->database, mode, self->findings);
    if (err == ZJMS_OK) {
        database_begin(&self->source);
        self->report->version = schema_version(&self->source, &store_schema);
        err = database_status(&self->source);
    }
    if (err == ZJMS_ECORRUPT || (err == ZJMS_OK && self->report->version == 0))
        return error_set(ZJMS_ECORRUPT, "%s is not a zjms store, or is damaged beyond salvaging; restore a backup",
                         self->plan->database);
    if (err != ZJMS_OK)
        return err;
    load_progress(self);
    return database_status(&self->source);
}

/* While the journal is pinned, it has every entry that the database's snapshot lacks. */
static zjms_err_t take_snapshot(integrity_check_t *self)
{
    const folder_t *folder = self->plan->folder;
    if (!folder)
        return open_source(self);
    journal_t journal;
    journal_prepare(&journal, folder);
    zjms_err_t err = journal_open_pinned(&journal);
    if (err == ZJMS_OK)
        err = open_source(self);
    if (err == ZJMS_OK)
        err = journal_load(&journal, self->progress.sequence, self->progress.confirmed_sequence, &self->journal);
    journal_close(&journal);
    if (self->journal.missing > 0)
        reporter_printf(self->findings, "%" PRIu64 " confirmed writes in the journal of %s are damaged",
                        self->journal.missing, folder->path);
    if (self->progress.confirmed_sequence > 0 && journal_files_in(folder) < JOURNAL_FILES)
        reporter_printf(self->findings, "a journal file is missing from %s", folder->path);
    return err;
}

static void note_touched(integrity_check_t *self, const operation_t *operation, slice_t encoded, buffer_t *scratch)
{
    buffer_clear(scratch);
    operations_append(scratch, *operation, encoded);
    self->keep_all |= scratch->failed;
    const operation_t *operations = (const operation_t *)(void *)scratch->data;
    for (size_t i = 0; i < scratch->size / sizeof *operations; i++)
        self->keep_all |= !positions_add(&self->touched, operations[i].span);
}

static void find_touched(integrity_check_t *self)
{
    operation_t operation;
    buffer_t scratch = {0};
    for (size_t i = 0; i < self->journal.count; i++)
        for (scan_t changes = scan_of(self->journal.entries[i].changes); operation_scan(&changes, &operation);)
            if (!operation_is_on_record(&operation))
                note_touched(self, &operation, (slice_t){(const char *)changes.at - operation.size, operation.size},
                             &scratch);
    buffer_free(&scratch);
}

static void check_structure(integrity_check_t *self)
{
    sqlite3_stmt *row = database_query(&self->source, "PRAGMA integrity_check(1)", NO_PARAMETERS);
    if (database_step(&self->source, row) && !slice_is(column_blob(row, 0), "ok")) {
        slice_t text = column_blob(row, 0);
        const char *line = memrchr(text.data, '\n', text.size);
        if (line)
            text = (slice_t){line + 1, text.size - (size_t)(line + 1 - text.data)};
        reporter_printf(self->findings, "the structure of %s is damaged: %.*s", self->source.path, SLICE_ARGS(text));
    }
    sqlite3_reset(row);
    note_unreadable(self, "structure");
}

static void commit_if_large(integrity_check_t *self)
{
    database_t *target = &self->target.database;
    if (database_work(target) < self->target.step_size)
        return;
    shared_bodies_save(target);
    totals_save(target);
    database_commit(target);
    database_checkpoint(target, false);
    database_begin(target);
}

static void copy_totals(integrity_check_t *self)
{
    sqlite3_stmt *row = database_query(&self->source, "SELECT " TOTALS_COLUMNS " FROM queues", NO_PARAMETERS);
    while (database_step(&self->source, row)) {
        totals_entry_t cached;
        if (!totals_from_columns(row, &cached)) {
            reporter_printf(self->findings, "the totals of queue number %" PRIu64 " are damaged", cached.totals.queue);
        } else if (!cached.dropped) {
            self->expected += cached.totals.count;
            if (cached.totals.next_counter > 0)
                totals_note_position(&self->target.database, cached.totals.queue, cached.totals.next_counter - 1);
        }
    }
    note_unreadable(self, "totals");
}

static void copy_record(integrity_check_t *self, stored_record_t record)
{
    if (!record.intact) {
        reporter_printf(self->findings, "a record of kind %d is damaged", (int)record.kind);
    } else if (!self->plan->copy && record.expires_ms != NEVER) {
        self->report->records++;
    } else {
        if (!self->plan->copy)
            record.value.size = 0;
        records_set(&self->target.database, &record);
        commit_if_large(self);
    }
}

static void copy_records(integrity_check_t *self)
{
    stored_record_t record;
    int64_t last = 0;
    sqlite3_stmt *query =
        database_query(&self->source, "SELECT " RECORD_COLUMNS " FROM records ORDER BY id", NO_PARAMETERS);
    for (; record_next(&self->source, query, &record); last = record.id)
        copy_record(self, record);
    if (!note_unreadable(self, "records"))
        return;
    query = database_query(&self->source, "SELECT " RECORD_COLUMNS " FROM records ORDER BY id DESC", NO_PARAMETERS);
    while (record_next(&self->source, query, &record) && record.id > last)
        copy_record(self, record);
    database_clear_corruption(&self->source);
}

/* The messages of a damaged one are taken out of the head. */
static void copy_shared_bodies(integrity_check_t *self, head_t *head)
{
    database_t *target = &self->target.database;
    for (uint32_t i = 0; i < head->part_count; i++) {
        uint64_t id = head_reference(head, i);
        if (id == 0 || shared_bodies_have(target, id))
            continue;
        slice_t body = shared_bodies_fetch(&self->source, id);
        if (body.data) {
            shared_bodies_add(target, id, self->plan->copy ? body : slice_of(""));
            continue;
        }
        if (database_is_ok(&self->source) || database_clear_corruption(&self->source))
            head_report_damage(&self->source, head_part_span(head, &head->parts[i]));
        self->report->damaged_messages += head_settle_part(head, &head->parts[i]);
    }
}

/* Any other damage would make the counts differ too. */
static void check_shared_counts(integrity_check_t *self)
{
    if (self->report->findings > 0 || self->report->version < 2)
        return;
    int64_t weight = database_number(&self->source, "SELECT " SHARED_WEIGHT_SUM " FROM shared", NO_PARAMETERS);
    if (!note_unreadable(self, "shared bodies") && (uint64_t)weight != self->shared_weight)
        reporter_printf(self->findings, SHARED_WEIGHT_FINDING, self->source.path);
}

static void copy_row(integrity_check_t *self, head_t *head)
{
    self->shared_weight += head->intact ? shared_weight_of(head) : 0;
    bool dropped = head->intact && totals_of(&self->source, head->span.queue)->dropped;
    database_clear_corruption(&self->source);
    if (dropped)
        return;
    uint32_t live = head->intact ? head_live(head).count : head->count;
    self->seen += live;
    batch_t batches[HEAD_MAX_PARTS];
    if (!head_fetch_batches(&self->source, head, batches)) {
        self->report->damaged_messages += live;
        return;
    }
    copy_shared_bodies(self, head);
    if (self->keep_all || positions_overlap(&self->touched, head->span)) {
        for (uint32_t i = 0; i < head->part_count && !self->plan->copy; i++)
            batches[i].messages.size = 0;
        rows_copy(&self->target.database, head, batches);
        commit_if_large(self);
    } else {
        rows_count(&self->target.database, head);
    }
}

/* Finds a key after `start` from which the table can be read again, by trying ever longer jumps. */
static row_key_t skip_damage(integrity_check_t *self, row_key_t start)
{
    row_key_t key = start;
    for (unsigned leap = 0; leap < 124; leap++) {
        if (leap < 62)
            key.position = start.position + ((uint64_t)1 << leap);
        else
            key = (row_key_t){start.queue + ((uint64_t)1 << (leap - 62)), 0};
        if (key.position > INT64_MAX || key.queue >= INT64_MAX)
            continue;
        database_step(&self->source, head_seek(&self->source, key.queue, key.position));
        if (!database_clear_corruption(&self->source))
            return key;
    }
    return (row_key_t){INT64_MAX, 0};
}

static void copy_rows(integrity_check_t *self)
{
    head_t head;
    for (row_key_t next = {0}; next.queue < INT64_MAX;) {
        sqlite3_stmt *query = head_seek(&self->source, next.queue, next.position);
        while (head_next(&self->source, query, &head)) {
            copy_row(self, &head);
            bool is_later =
                head.span.queue > next.queue || (head.span.queue == next.queue && head.span.to > next.position);
            if (head.intact && is_later)
                next = (row_key_t){head.span.queue, head.span.to};
        }
        if (!note_unreadable(self, "messages"))
            return;
        row_key_t beyond = skip_damage(self, next);
        query = database_query(
            &self->source,
            "SELECT " HEAD_COLUMNS " FROM heads WHERE (queue, last) < (?, ?) AND (queue, last) >= (?, ?)"
            " ORDER BY queue DESC, last DESC",
            PARAMETERS(NUMBER(beyond.queue), NUMBER(beyond.position), NUMBER(next.queue), NUMBER(next.position)));
        while (head_next(&self->source, query, &head))
            copy_row(self, &head);
        database_clear_corruption(&self->source);
        next = beyond;
    }
}

static void count_queue(void *user, const totals_t *totals)
{
    store_report_t *report = user;
    report->queues += totals->count > 0;
    report->messages += totals->count;
}

static zjms_err_t finish_target(integrity_check_t *self)
{
    tier_t *target = &self->target;
    zjms_err_t err = database_status(&self->source);
    for (size_t i = 0; i < self->journal.count && err == ZJMS_OK; i++)
        err = tier_add_entry(target, &self->journal.entries[i]);
    /* The other hosts accept a complete backup that has every write they have heard of. */
    if (self->plan->forget_boot && self->report->findings == 0)
        target->sequence = MAX(target->sequence, self->progress.sequence);
    if (self->plan->forget_boot)
        target->progress.clock_anchor.boot = (uid128_t){0};
    if (err == ZJMS_OK)
        err = tier_commit(target, target->sequence, false);
    if (err != ZJMS_OK)
        return err;
    totals_each(&target->database, count_queue, self->report);
    self->report->records +=
        (uint64_t)database_number(&target->database, "SELECT count(*) FROM records", NO_PARAMETERS);
    return tier_trim(target);
}

static zjms_err_t copy_all(integrity_check_t *self)
{
    progress_t fresh = {.host = self->progress.host, .clock_anchor = self->progress.clock_anchor};
    zjms_err_t err = tier_open(&self->target, self->plan->copy, DATABASE_UNSYNCED, (reporter_t){0}, &fresh);
    if (err != ZJMS_OK)
        return err;
    database_begin(&self->target.database);
    find_touched(self);
    check_structure(self);
    copy_totals(self);
    copy_records(self);
    copy_rows(self);
    if (self->seen < self->expected) {
        reporter_printf(self->findings, "%" PRIu64 " stored messages are missing", self->expected - self->seen);
        self->report->damaged_messages += self->expected - self->seen;
    }
    check_shared_counts(self);
    return finish_target(self);
}

zjms_err_t integrity_check_run(const integrity_plan_t *plan, store_report_t *report)
{
    *report = (store_report_t){.finding = report->finding, .user = report->user};
    integrity_check_t self = {
        .plan = plan, .report = report, .findings = {note_finding, report}, .keep_all = plan->copy != NULL};
    zjms_err_t err = take_snapshot(&self);
    if (err == ZJMS_OK)
        err = copy_all(&self);
    tier_close(&self.target);
    database_close(&self.source);
    journal_contents_free(&self.journal);
    positions_free(&self.touched);
    return err;
}
