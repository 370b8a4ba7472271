#include "store/postgresql/scratch.h"

#include <stdio.h>
#include <unistd.h>

enum { HELD_SIZE = 1024 * 1024, HELD_OPERATIONS = 16384 };

static void remove_files(const scratch_t *self)
{
    path_t database;
    snprintf(database.text, sizeof database.text, "%.*s/" FILE_SCRATCH, FOLDER_PATH_SIZE, self->folder.text);
    remove_database(database.text);
    rmdir(self->folder.text);
}

void scratch_init(scratch_t *self, const char *folder, reporter_t reporter)
{
    *self = (scratch_t){.reporter = reporter};
    snprintf(self->folder.text, sizeof self->folder.text, "%s", folder);
    remove_files(self);
}

void scratch_close(scratch_t *self)
{
    tier_close(&self->tier);
    remove_files(self);
}

static zjms_err_t open_tier(scratch_t *self)
{
    folder_t folder;
    zjms_err_t err = folder_open(&folder, self->folder.text, true);
    if (err == ZJMS_OK)
        err = folder_reset_database(&folder, FILE_SCRATCH);
    if (err == ZJMS_OK)
        err = tier_open(&self->tier, folder_path(&folder, FILE_SCRATCH).text, DATABASE_UNSYNCED, self->reporter,
                        &(progress_t){0});
    if (err != ZJMS_OK)
        tier_close(&self->tier);
    folder_close(&folder);
    return err;
}

static bool belongs_here(const operation_t *operation)
{
    return !operation->persistent || operation->type == CHANGE_DROP;
}

zjms_err_t scratch_prepare(scratch_t *self, slice_t changes, size_t *persistent_count)
{
    size_t count = 0, size = 0;
    bool has_row = false;
    *persistent_count = 0;
    for (scan_t scan = scan_of(changes); scan_more(&scan);) {
        operation_t operation;
        if (!operation_scan(&scan, &operation))
            return error_set(ZJMS_EINVAL, "a change of a batch for the store is malformed");
        *persistent_count += operation.persistent;
        has_row |= !operation.persistent && operation_is_put(&operation);
        count += belongs_here(&operation) ? 1 + (size_t)operation.extra_places : 0;
        size += belongs_here(&operation) ? operation.size : 0;
    }
    zjms_err_t err = has_row && !tier_is_open(&self->tier) ? open_tier(self) : ZJMS_OK;
    if (err == ZJMS_OK && tier_is_open(&self->tier) && !tier_reserve(&self->tier, count, size))
        return error_no_memory();
    return err;
}

static void degrade(scratch_t *self, zjms_err_t err)
{
    bool is_new = self->failure.code == ZJMS_OK;
    error_save(&self->failure, err);
    tier_degrade(&self->tier);
    if (is_new)
        reporter_printf(self->reporter, "the store refuses new messages until it can write again: %s",
                        self->failure.detail);
}

static bool commit(scratch_t *self, bool shrink)
{
    zjms_err_t err = tier_commit(&self->tier, self->tier.sequence, shrink);
    if (err != ZJMS_OK)
        degrade(self, err);
    self->failure.code = err;
    return err == ZJMS_OK;
}

void scratch_apply(scratch_t *self, slice_t changes, int64_t clock_offset_ms)
{
    tier_t *tier = &self->tier;
    if (!tier_is_open(tier))
        return;
    uint64_t sequence = tier->sequence + 1;
    for (scan_t scan = scan_of(changes); scan_more(&scan);) {
        const char *start = (const char *)scan.at;
        operation_t operation;
        operation_scan(&scan, &operation);
        operation.sequence = sequence;
        operation.clock_offset_ms = clock_offset_ms;
        if (belongs_here(&operation))
            tier_add(tier, operation, (slice_t){start, operation.size});
    }
    if (!tier->degraded && (tier->held.size >= HELD_SIZE || tier_waiting(tier) >= HELD_OPERATIONS))
        commit(self, false);
}

zjms_err_t scratch_catch_up(scratch_t *self)
{
    zjms_err_t err = tier_catch_up(&self->tier);
    if (err == ZJMS_OK || self->tier.degraded)
        return err;
    degrade(self, err);
    return tier_catch_up(&self->tier);
}

bool scratch_upkeep(scratch_t *self)
{
    tier_t *tier = &self->tier;
    if (!tier_is_open(tier) ||
        (tier_waiting(tier) == 0 && !tier->degraded && !tier->has_garbage && tier->free_size == 0))
        return false;
    if (!commit(self, true))
        return false;
    bool has_more = tier->has_garbage || tier->free_size > 0;
    if (!has_more)
        tier_trim(tier);
    return has_more;
}
