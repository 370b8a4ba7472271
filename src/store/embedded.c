/*
 * The embedded store applies write batches and answers reads. The confirmed state is the database with the journal
 * applied on top.
 */
#include "store/db/database_source.h"
#include "store/db/reads.h"
#include "store/db/totals.h"
#include "store/state.h"

enum {
    /* This bounds the pause while a journal file is applied to the database. */
    ROTATION_OPERATIONS = 16384,
    SCRATCH_HELD_SIZE = 1024 * 1024,
    SPACE_CHECK_MS = 20,
    OVERDUE_MS = 500,
};

typedef struct {
    const operation_t *operations;
    size_t count;
    size_t counts[TIER_COUNT];
    size_t extra_places[TIER_COUNT];
    size_t sizes[TIER_COUNT];
    bool has_persistent_row;
} parsed_changes_t;

static bool concerns(const operation_t *operation, int tier)
{
    return operation->type == CHANGE_DROP || operation->persistent == (tier == TIER_DURABLE);
}

/* Validates a write batch, and allocates the memory and opens the tiers that it needs. */
static zjms_err_t prepare(embedded_t *self, slice_t changes, parsed_changes_t *write_batch)
{
    *write_batch = (parsed_changes_t){0};
    bool has_transient_row = false;
    buffer_clear(&self->write_batch);
    for (scan_t scan = scan_of(changes); scan_more(&scan); write_batch->count++) {
        operation_t operation;
        if (!operation_scan(&scan, &operation))
            return error_set(ZJMS_EINVAL, "change %zu of a batch for the store is malformed", write_batch->count + 1);
        buffer_append(&self->write_batch, &operation, sizeof operation);
        has_transient_row |= operation_is_put(&operation) && !operation.persistent;
        write_batch->has_persistent_row |= operation_is_put(&operation) && operation.persistent;
        for (int tier = 0; tier < TIER_COUNT; tier++)
            if (concerns(&operation, tier)) {
                write_batch->counts[tier]++;
                write_batch->extra_places[tier] += operation.extra_places;
                write_batch->sizes[tier] += operation.size;
            }
    }
    write_batch->operations = (const operation_t *)(void *)self->write_batch.data;
    if (!tier_is_open(&self->tiers[TIER_SCRATCH])) {
        zjms_err_t err = has_transient_row ? embedded_open_scratch(self) : ZJMS_OK;
        if (err == ZJMS_EFULL && space_release(&self->space))
            err = embedded_open_scratch(self);
        if (err != ZJMS_OK)
            return err;
        if (!has_transient_row)
            write_batch->counts[TIER_SCRATCH] = write_batch->sizes[TIER_SCRATCH] = 0;
    }
    for (int tier = 0; tier < TIER_COUNT; tier++)
        if (self->write_batch.failed ||
            !tier_reserve(&self->tiers[tier], write_batch->counts[tier] + write_batch->extra_places[tier],
                          write_batch->sizes[tier]))
            return error_no_memory();
    return ZJMS_OK;
}

static slice_t persistent_part(embedded_t *self, slice_t changes, const parsed_changes_t *write_batch)
{
    if (write_batch->counts[TIER_DURABLE] == write_batch->count)
        return changes;
    buffer_clear(&self->persistent);
    const char *at = changes.data;
    for (size_t i = 0; i < write_batch->count; at += write_batch->operations[i++].size)
        if (write_batch->operations[i].persistent)
            buffer_append(&self->persistent, at, write_batch->operations[i].size);
    return self->persistent.failed ? (slice_t){0} : buffer_slice(&self->persistent);
}

static zjms_err_t append_entry(embedded_t *self, slice_t changes, journal_location_t *location)
{
    zjms_err_t err = journal_write(&self->journal, changes, &self->clock_anchor);
    if (err != ZJMS_OK)
        return err;
    /* Removed files are still written, so that consumers can drain them. */
    removal_check(self);
    return journal_sync(&self->journal, &self->clock_anchor, location);
}

static zjms_err_t write_to_journal(embedded_t *self, slice_t changes, journal_location_t *location)
{
    if (!changes.data)
        return error_no_memory();
    bool is_file_full =
        self->file_operations >= ROTATION_OPERATIONS ||
        (self->journal.next.offset > 0 && self->journal.next.offset + changes.size > self->space.rotation_size);
    if (is_file_full && !self->tiers[TIER_DURABLE].degraded)
        upkeep_rotate_journal(self);
    clock_anchor_refresh(&self->clock_anchor);
    zjms_err_t err = append_entry(self, changes, location);
    if (err == ZJMS_EFULL) {
        space_release(&self->space);
        err = append_entry(self, changes, location);
    }
    if (err == ZJMS_EFULL) {
        upkeep_rotate_journal(self);
        err = append_entry(self, changes, location);
    }
    return err;
}

static void add_to_tier(embedded_t *self, int tier, slice_t changes, const parsed_changes_t *write_batch,
                        journal_location_t location)
{
    uint64_t sequence = self->tiers[tier].sequence + 1;
    const char *at = changes.data;
    for (size_t i = 0; i < write_batch->count; at += write_batch->operations[i++].size) {
        operation_t operation = write_batch->operations[i];
        if (!concerns(&operation, tier))
            continue;
        operation.sequence = sequence;
        operation.clock_offset_ms = self->clock_anchor.offset_ms;
        operation.location = location;
        tier_add(&self->tiers[tier], operation, (slice_t){at, operation.size});
        location.offset += operation.size;
    }
    self->tiers[tier].progress.clock_anchor = self->clock_anchor;
}

static zjms_err_t apply(embedded_t *self, slice_t changes)
{
    parsed_changes_t write_batch;
    zjms_err_t err = prepare(self, changes, &write_batch);
    if (err != ZJMS_OK)
        return err;
    if (write_batch.counts[TIER_DURABLE] > 0) {
        journal_location_t location;
        uint64_t old_size = journal_size(&self->journal);
        err = write_to_journal(self, persistent_part(self, changes, &write_batch), &location);
        if (err != ZJMS_OK)
            return err;
        self->removal.has_unsaved_messages |= self->removal.was_noticed && write_batch.has_persistent_row;
        add_to_tier(self, TIER_DURABLE, changes, &write_batch, location);
        self->file_operations += operations_cost(write_batch.operations, write_batch.count);
        if (!self->space.exhausted && journal_size(&self->journal) != old_size)
            space_reserve(&self->space, journal_size(&self->journal));
    }
    if (write_batch.counts[TIER_SCRATCH] > 0) {
        tier_t *scratch = &self->tiers[TIER_SCRATCH];
        add_to_tier(self, TIER_SCRATCH, changes, &write_batch, (journal_location_t){0});
        if (!scratch->degraded && (scratch->held.size >= MIN(SCRATCH_HELD_SIZE, self->space.rotation_size) ||
                                   tier_waiting(scratch) >= ROTATION_OPERATIONS))
            upkeep_commit(self, TIER_SCRATCH, scratch->sequence, false);
    }
    return ZJMS_OK;
}

zjms_err_t embedded_apply(store_t *base, slice_t changes)
{
    embedded_t *self = (embedded_t *)base;
    if (changes.size == 0)
        return ZJMS_OK;
    zjms_err_t err = apply(self, changes);
    if (err != ZJMS_OK) {
        self->stats.failures++;
        if (err != ZJMS_EINVAL)
            error_save(&self->write_batch_failure, err);
        return err;
    }
    self->write_batch_failure.code = ZJMS_OK;
    self->stats.write_batches++;
    upkeep_note_traffic(self, changes.size);
    if (!self->low_on_space)
        return ZJMS_OK;
    upkeep_wanted_within(self, SPACE_CHECK_MS);
    /* Busy consumers may leave no idle time for upkeep, and blocked senders are waiting for the space that it frees. */
    if (self->upkeep_ms < clock_boot_ms() - OVERDUE_MS)
        embedded_upkeep(&self->base);
    return ZJMS_OK;
}

static zjms_err_t catch_up(embedded_t *self, int tier)
{
    for (int attempt = 0;; attempt++) {
        bool was_degraded = self->tiers[tier].degraded;
        zjms_err_t err = tier_catch_up(&self->tiers[tier]);
        if (err == ZJMS_OK || was_degraded)
            return err;
        upkeep_handle_failure(self, tier, err, attempt);
    }
}

zjms_err_t embedded_read(store_t *base, slice_t reads, buffer_t *results)
{
    embedded_t *self = (embedded_t *)base;
    if (reads.size == 0)
        return ZJMS_OK;
    database_source_t sources[TIER_COUNT];
    reader_t reader = {.clock_offset_ms = self->clock_anchor.offset_ms};
    zjms_err_t err = ZJMS_OK;
    for (int tier = 0; tier < TIER_COUNT && err == ZJMS_OK; tier++) {
        reader.sources[tier] = database_source(&sources[tier], &self->tiers[tier].database);
        err = catch_up(self, tier);
    }
    size_t size = results->size;
    if (err == ZJMS_OK)
        err = reader_answer(&reader, reads, results);
    for (int tier = 0; tier < TIER_COUNT; tier++) {
        zjms_err_t failure = tier_recover(&self->tiers[tier]);
        if (failure != ZJMS_OK)
            err = failure;
    }
    if (err != ZJMS_OK) {
        self->stats.failures++;
        results->size = size;
        results->failed = false;
    }
    upkeep_note_traffic(self, results->size - size);
    return err;
}

zjms_err_t embedded_each_record(store_t *base, store_record_fn *visit, void *user)
{
    embedded_t *self = (embedded_t *)base;
    zjms_err_t err = catch_up(self, TIER_DURABLE);
    if (err == ZJMS_OK)
        err = records_each(&self->tiers[TIER_DURABLE].database, visit, user);
    tier_recover(&self->tiers[TIER_DURABLE]);
    return err;
}

zjms_err_t embedded_each_totals(store_t *base, store_totals_fn *visit, void *user)
{
    embedded_t *self = (embedded_t *)base;
    zjms_err_t err = catch_up(self, TIER_DURABLE);
    if (err != ZJMS_OK)
        return err;
    totals_each(&self->tiers[TIER_DURABLE].database, visit, user);
    return tier_recover(&self->tiers[TIER_DURABLE]);
}

bool embedded_spare_disk(const store_t *base)
{
    const embedded_t *self = (const embedded_t *)base;
    return space_empty_reserve(&self->folder);
}

/*
 * The bytes that a tier counts against max_disk. Free pages and a normal WAL are reused, so they do not count. While a
 * backup is reading they cannot be reused, and the files count at their full size.
 */
static uint64_t counted_size(const embedded_t *self, int index)
{
    const tier_t *tier = &self->tiers[index];
    uint64_t extra_wal = less_or_zero(self->files[index].wal, self->space.rotation_size);
    return extra_wal == 0 ? tier->used_size
                          : MAX(self->files[index].database, tier->used_size + tier->free_size) + extra_wal;
}

/* A large write batch grows the journal past its usual size, until upkeep trims it. */
static uint64_t journal_excess(const embedded_t *self)
{
    return less_or_zero(journal_size(&self->journal), (JOURNAL_FILES + 1) * self->space.rotation_size);
}

uint64_t embedded_returning_space(const store_t *base)
{
    const embedded_t *self = (const embedded_t *)base;
    return journal_excess(self) + self->tiers[TIER_DURABLE].waiting_size + self->tiers[TIER_SCRATCH].waiting_size;
}

static zjms_err_t find_free_space(embedded_t *self, uint64_t *bytes)
{
    *bytes = 0;
    if (self->write_batch_failure.code != ZJMS_OK)
        return error_restore(&self->write_batch_failure);
    if (self->removal.was_noticed && embedded_check_files(&self->base) != ZJMS_OK)
        return ZJMS_EIO;
    uint64_t stored = journal_excess(self);
    uint64_t waiting = 0;
    for (int tier = 0; tier < TIER_COUNT; tier++) {
        if (self->tiers[tier].degraded)
            return error_restore(&self->tier_failures[tier]);
        stored += counted_size(self, tier);
        waiting += self->tiers[tier].waiting_size;
    }
    zjms_err_t err = space_available(&self->space, stored, waiting, bytes);
    /* A blocked sender may need more than what is free, so keep checking while space is low. */
    self->low_on_space = *bytes < 2 * self->space.rotation_size;
    return err;
}

zjms_err_t embedded_free_space(store_t *base, uint64_t *bytes)
{
    embedded_t *self = (embedded_t *)base;
    bool was_short = self->low_on_space;
    self->low_on_space = true;
    zjms_err_t err = find_free_space(self, bytes);
    if (self->low_on_space && !was_short)
        upkeep_wanted_within(self, SPACE_CHECK_MS);
    return err;
}
