#include "store/tier.h"

#include <stdio.h>

#include "store/db/rows.h"
#include "store/db/shared_bodies.h"
#include "store/db/totals.h"
#include "store/util/checksum.h"

/* Rows that are smaller than this on average are read from the journal together. */
enum { SMALL_ROW_SIZE = 4096 };
/* About what a reference to a shared body adds to the database. */
enum { REFERENCE_SIZE = 8 };
enum { PREFETCH_STEPS = 8 };

static operation_t *operations_of(const tier_t *self)
{
    return (operation_t *)(void *)self->operations.data;
}

static void measure(tier_t *self)
{
    int64_t pages = database_number(&self->database, "PRAGMA page_count", NO_PARAMETERS);
    int64_t free_pages = database_number(&self->database, "PRAGMA freelist_count", NO_PARAMETERS);
    if (!database_is_ok(&self->database))
        return;
    self->free_size = (uint64_t)free_pages * DATABASE_PAGE_SIZE;
    self->used_size = less_or_zero((uint64_t)pages * DATABASE_PAGE_SIZE, self->free_size);
}

zjms_err_t tier_open(tier_t *self, const char *path, database_mode_t mode, reporter_t reporter, const progress_t *fresh)
{
    database_t *database = &self->database;
    *self = (tier_t){.step_size = 4 * MIB, .has_garbage = true, .next_expiry_ms = NEVER};
    zjms_err_t err = database_open(database, path, mode, reporter);
    if (err != ZJMS_OK)
        return err;
    bool is_new = schema_version(database, &store_schema) == 0;
    if (is_new && !fresh && database_is_ok(database))
        return error_set(ZJMS_ECORRUPT, "%s has been emptied; restore a backup with 'zjms-admin store restore'", path);
    schema_upgrade(database, &store_schema);
    if (is_new && fresh)
        progress_save(database, fresh);
    progress_load(database, &self->progress);
    database_commit(database);
    database_script(database, "PRAGMA journal_mode = WAL");
    measure(self);
    self->sequence = self->progress.sequence;
    return database_status(database);
}

void tier_close(tier_t *self)
{
    database_close(&self->database);
    buffer_free(&self->held);
    buffer_free(&self->fetched);
    buffer_free(&self->operations);
}

bool tier_reserve(tier_t *self, size_t count, size_t size)
{
    return buffer_reserve(&self->operations, count * sizeof(operation_t)) &&
           (self->journal || buffer_reserve(&self->held, size));
}

static uint64_t waiting_size_of(const operation_t *operation)
{
    return operation->is_repeat ? REFERENCE_SIZE : operation->size;
}

void tier_add(tier_t *self, operation_t operation, slice_t encoded)
{
    if (!self->journal) {
        if (!operation.is_repeat)
            buffer_append(&self->held, encoded.data, encoded.size);
        operation.location.offset = self->held.size - encoded.size;
    }
    operations_append(&self->operations, operation, encoded);
    self->waiting_size += waiting_size_of(&operation) + (uint64_t)operation.extra_places * REFERENCE_SIZE;
    self->sequence = operation.sequence;
}

zjms_err_t tier_add_entry(tier_t *self, const journal_entry_t *entry)
{
    journal_location_t location = entry->location;
    for (scan_t changes = scan_of(entry->changes); scan_more(&changes);) {
        const char *start = (const char *)changes.at;
        operation_t operation;
        if (!operation_scan(&changes, &operation))
            return error_set(ZJMS_EUNSUPPORTED, "the journal has a change that only a newer zjms knows");
        if (!tier_reserve(self, 1 + (size_t)operation.extra_places, operation.size))
            return error_no_memory();
        operation.sequence = entry->sequence;
        operation.clock_offset_ms = entry->clock_anchor.offset_ms;
        operation.location = location;
        tier_add(self, operation, (slice_t){start, operation.size});
        location.offset += operation.size;
    }
    self->sequence = entry->sequence;
    self->progress.clock_anchor = entry->clock_anchor;
    return ZJMS_OK;
}

static void read_journal(tier_t *self, journal_location_t location, size_t size)
{
    buffer_clear(&self->fetched);
    self->fetched_location = location;
    database_fail(&self->database, journal_fetch(self->journal, location, size, &self->fetched));
}

static bool is_fetched(const tier_t *self, const operation_t *operation)
{
    journal_location_t location = operation->location, start = self->fetched_location;
    return location.file == start.file && location.offset >= start.offset &&
           location.offset + operation->size <= start.offset + self->fetched.size;
}

/* Returns the fields after the change's type. If the database has failed, so has the scan. */
static scan_t fetch(tier_t *self, const operation_t *operation)
{
    slice_t encoded = {0};
    if (self->journal) {
        if (!is_fetched(self, operation))
            read_journal(self, operation->location, operation->size);
        if (database_is_ok(&self->database))
            encoded = (slice_t){self->fetched.data + (operation->location.offset - self->fetched_location.offset),
                                operation->size};
        if (database_is_ok(&self->database) && checksum_bytes(0, encoded) != operation->checksum)
            database_fail(&self->database, error_set(ZJMS_ECORRUPT, "the journal in %s is damaged; " SALVAGE_ADVICE,
                                                     self->journal->folder->path));
    } else {
        encoded = (slice_t){self->held.data + operation->location.offset, operation->size};
    }
    scan_t fields = scan_of(encoded);
    scan_array(&fields);
    scan_uint(&fields);
    if (!database_is_ok(&self->database))
        scan_fail(&fields);
    return fields;
}

static void put_row(tier_t *self, row_writer_t *writer, const operation_t *operation)
{
    row_t row;
    scan_t fields = fetch(self, operation);
    if (!row_scan(&fields, &row))
        return;
    batch_shift_clock(&row.batch, operation->clock_offset_ms);
    row_writer_put(writer, &row);
}

static void put_reference(tier_t *self, row_writer_t *writer, const operation_t *operation)
{
    database_t *database = &self->database;
    if (!shared_bodies_have(database, operation->shared_id)) {
        scan_t fields = fetch(self, operation);
        if (!operation_pack_shared_body(operation, &fields, &database->packed))
            return;
        if (database->packed.failed)
            database_fail(database, error_no_memory());
        shared_bodies_add(database, operation->shared_id, buffer_slice(&database->packed));
    }
    row_writer_refer(writer, operation->span, operation_reference(operation));
}

static void write_record(tier_t *self, const operation_t *operation)
{
    stored_record_t record;
    scan_t fields = fetch(self, operation);
    if (!operation_scan_record(&fields, operation->type, &record))
        return;
    if (record.expires_ms != NEVER &&
        __builtin_add_overflow(record.expires_ms, operation->clock_offset_ms, &record.expires_ms))
        record.expires_ms = NEVER - 1;
    if (operation->type == CHANGE_SET)
        records_set(&self->database, &record);
    else
        records_unset(&self->database, record.kind, record.key);
}

static void forget_applied(tier_t *self)
{
    operation_t *operations = operations_of(self);
    size_t left = tier_waiting(self) - self->applied;
    for (size_t i = 0; i < self->applied; i++)
        self->waiting_size -= waiting_size_of(&operations[i]);
    if (left > 0)
        memmove(operations, operations + self->applied, left * sizeof *operations);
    else
        buffer_clear(&self->held);
    self->operations.size = left * sizeof *operations;
    self->applied = 0;
}

static uint64_t applied_sequence(const tier_t *self)
{
    return self->applied < tier_waiting(self) ? operations_of(self)[self->applied].sequence - 1 : self->sequence;
}

static void commit(tier_t *self)
{
    database_t *database = &self->database;
    progress_t progress = self->progress;
    progress.sequence = applied_sequence(self);
    progress.confirmed_sequence = self->sequence;
    shared_bodies_collect(database);
    totals_save(database);
    progress_save(database, &progress);
    database_commit(database);
    if (!database_is_ok(database))
        return;
    self->progress = progress;
    self->commits++;
    forget_applied(self);
    measure(self);
    database_checkpoint(database, false);
}

/* Small transactions keep the WAL small, so that a full disk can still take them. */
static void commit_if_large(tier_t *self)
{
    if (self->degraded || database_work(&self->database) < self->step_size)
        return;
    commit(self);
    database_begin(&self->database);
}

/* A copy, since a commit moves the operations. */
static operation_t unapplied(const tier_t *self, size_t index)
{
    return operations_of(self)[self->applied + index];
}

static void put_rows(tier_t *self, row_writer_t *writer, const step_t *steps, size_t count, bool may_share)
{
    bool is_first = true;
    for (size_t i = 0; i < count && database_is_ok(&self->database); i++) {
        if (!steps[i].is_put)
            continue;
        /* One queue's operations may lie far apart. */
        __builtin_prefetch(operations_of(self) + self->applied + steps[MIN(i + PREFETCH_STEPS, count - 1)].index);
        __builtin_prefetch(
            &operations_of(self)[self->applied + steps[MIN(i + PREFETCH_STEPS, count - 1)].index].is_repeat);
        operation_t operation = unapplied(self, steps[i].index);
        if (operation.superseded) {
            totals_note_position(&self->database, operation.span.queue, operation.span.to - 1);
            continue;
        }
        row_part_t reference = operation_reference(&operation);
        size_t size = operation.shared_id != 0 ? (size_t)row_part_size(&reference) : operation.size;
        if (!may_share || !row_writer_fits(writer, operation.span, size)) {
            row_writer_flush(writer);
            commit_if_large(self);
            if (may_share && is_first && operation.shared_id != 0)
                rows_extend(writer, operation.span, reference);
        }
        is_first = false;
        if (operation.shared_id != 0)
            put_reference(self, writer, &operation);
        else
            put_row(self, writer, &operation);
    }
    row_writer_flush(writer);
}

static void update_counts(tier_t *self, count_updater_t *updater, step_t *steps, size_t count)
{
    steps_sort_by_position(steps, count);
    for (size_t i = 0; i < count && database_is_ok(&self->database); i++) {
        if (steps[i].is_put)
            continue;
        operation_t operation = unapplied(self, steps[i].index);
        while (!operation.superseded && operation.span.from < operation.span.to) {
            if (!count_updater_reaches(updater, operation.span)) {
                count_updater_flush(updater);
                commit_if_large(self);
            }
            count_updater_raise(updater, &operation.span, operation.delivery_count);
        }
    }
    count_updater_flush(updater);
}

static void apply_to_rows(tier_t *self, step_t *steps, size_t count)
{
    row_writer_t writer = rows_writer(&self->database);
    count_updater_t updater = {.database = &self->database};
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count && steps_share_level(&steps[from], &steps[to]))
            to++;
        put_rows(self, &writer, steps + from, to - from, count >= LEAST_SHARING_STEPS);
        update_counts(self, &updater, steps + from, to - from);
    }
    row_writer_close(&writer);
}

static void apply_the_rest(tier_t *self, size_t count)
{
    for (size_t i = 0; i < count && database_is_ok(&self->database); i++) {
        operation_t operation = unapplied(self, i);
        if (operation.superseded || (operation.type != CHANGE_DROP && !operation_is_on_record(&operation)))
            continue;
        commit_if_large(self);
        if (operation.type == CHANGE_DROP)
            totals_drop(&self->database, operation.span.queue);
        else
            write_record(self, &operation);
    }
}

/* How many of the next operations, up to `sequence`, lie close together in the journal. It is at least one. */
static size_t count_neighbours(const tier_t *self, uint64_t sequence, size_t most)
{
    const operation_t *first = operations_of(self) + self->applied, *next = first + 1;
    for (const operation_t *end = first + MIN(tier_waiting(self) - self->applied, most); next < end; next++)
        if (next->sequence > sequence || next->location.file != first->location.file ||
            next->location.offset < next[-1].location.offset ||
            (!next->is_repeat && next->location.offset + next->size - first->location.offset > self->step_size))
            break;
    return (size_t)(next - first);
}

static void fetch_small_rows(tier_t *self, size_t count)
{
    journal_location_t start = {0};
    uint64_t size = 0, rows = 0;
    for (size_t i = 0; i < count; i++) {
        operation_t operation = unapplied(self, i);
        if (operation.type != CHANGE_PUT || operation.superseded || operation.is_repeat)
            continue;
        if (rows++ == 0)
            start = operation.location;
        size = operation.location.offset + operation.size - start.offset;
    }
    buffer_clear(&self->fetched);
    if (self->journal && size < rows * SMALL_ROW_SIZE)
        read_journal(self, start, size);
}

static void apply_up_to(tier_t *self, uint64_t sequence)
{
    database_t *database = &self->database;
    database_begin(database);
    if (self->applied == tier_waiting(self))
        return;
    operations_find_superseded(operations_of(self) + self->applied, tier_waiting(self) - self->applied);
    buffer_t steps = {0};
    size_t most = UINT32_MAX;
    while (self->applied < tier_waiting(self) && unapplied(self, 0).sequence <= sequence) {
        size_t count = count_neighbours(self, sequence, most);
        count = operations_plan(operations_of(self) + self->applied, count, &steps);
        /* Limit the next plan, so that a series of short plans does not sort the whole backlog each time. */
        most = 4 * count + 64;
        if (steps.failed)
            database_fail(database, error_no_memory());
        fetch_small_rows(self, count);
        apply_to_rows(self, (step_t *)(void *)steps.data, steps.size / sizeof(step_t));
        apply_the_rest(self, count);
        if (!database_is_ok(database))
            break;
        self->applied += count;
    }
    buffer_free(&steps);
    if (self->fetched.capacity > MIB)
        buffer_free(&self->fetched);
}

zjms_err_t tier_recover(tier_t *self)
{
    zjms_err_t err = database_status(&self->database);
    if (err == ZJMS_OK)
        return ZJMS_OK;
    failure_t failure = self->database.failure;
    database_rollback(&self->database);
    self->applied = 0;
    return error_restore(&failure);
}

zjms_err_t tier_catch_up(tier_t *self)
{
    if (self->applied < tier_waiting(self))
        apply_up_to(self, self->sequence);
    return tier_recover(self);
}

static void set_degraded(tier_t *self, bool degraded)
{
    if (self->degraded == degraded)
        return;
    database_rollback(&self->database);
    self->applied = 0;
    self->degraded = degraded;
    database_script(&self->database, degraded ? "PRAGMA cache_spill = OFF" : "PRAGMA cache_spill = ON");
}

void tier_degrade(tier_t *self)
{
    set_degraded(self, true);
}

/* Call this only between write batches, because a replayed batch must find its rows unchanged. */
static void collect_garbage(tier_t *self, bool shrink)
{
    database_t *database = &self->database;
    uint64_t most_work = database_work(database) + self->step_size / 2;
    int64_t now_ms = self->clock_anchor ? clock_boot_ms() + self->clock_anchor->offset_ms : INT64_MIN;
    self->next_expiry_ms = records_delete_expired(database, now_ms, most_work);
    self->has_garbage = rows_delete_dropped(database, most_work) || rows_split_sparse(database, most_work) ||
                        self->next_expiry_ms <= now_ms;
    if (shrink) {
        char sql[64];
        snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%d)", (int)(self->step_size / 2 / DATABASE_PAGE_SIZE));
        database_reset_queries(database);
        database_script(database, sql);
    }
}

zjms_err_t tier_commit(tier_t *self, uint64_t sequence, bool shrink)
{
    set_degraded(self, false);
    /* The batch after the last committed one may be partly applied, so finish it. */
    apply_up_to(self, MAX(sequence, self->progress.sequence + 1));
    commit_if_large(self);
    collect_garbage(self, shrink);
    commit(self);
    return tier_recover(self);
}

zjms_err_t tier_trim(tier_t *self)
{
    database_checkpoint(&self->database, true);
    sqlite3_db_release_memory(self->database.handle);
    buffer_free(&self->database.packed);
    shared_bodies_save(&self->database);
    buffer_free(&self->database.shared);
    buffer_free(&self->held);
    buffer_free(&self->fetched);
    buffer_free(&self->operations);
    return tier_recover(self);
}
