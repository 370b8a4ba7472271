/*
 * Background maintenance: it decides when the databases commit, and handles their failures. Under load they commit once
 * per journal file. When the store is idle or space is low, it commits everything and returns disk space.
 */
#include "store/state.h"

enum {
    UPKEEP_PERIOD_MS = 500,
    RETRY_MS = 250,
    /* Records are removed a while after they expire, so that many go at once. */
    EXPIRY_SLACK_MS = 60 * 1000,
    CALL_TRAFFIC = 2048,
    QUIET_TRAFFIC = 256 * 1024,
    SMALL_STEP = 128 * 1024,
};

void upkeep_wanted_within(embedded_t *self, int64_t delay_ms)
{
    int64_t time_ms = clock_boot_ms() + delay_ms;
    self->upkeep_ms = MIN(self->upkeep_ms, time_ms);
}

void upkeep_note_traffic(embedded_t *self, uint64_t bytes)
{
    self->traffic += bytes + CALL_TRAFFIC;
    upkeep_wanted_within(self, UPKEEP_PERIOD_MS);
}

static void choose_step(embedded_t *self, int tier)
{
    bool is_space_low = self->space.exhausted || self->low_on_space;
    self->tiers[tier].step_size = is_space_low ? SMALL_STEP : MAX(self->space.rotation_size / 2, SMALL_STEP);
}

bool upkeep_handle_failure(embedded_t *self, int tier, zjms_err_t err, int attempt)
{
    failure_t *failure = &self->tier_failures[tier];
    bool is_new_failure = failure->code != err;
    failure_t latest;
    error_save(&latest, err);
    self->stats.failures++;
    if (err == ZJMS_EFULL) {
        space_release(&self->space);
        choose_step(self, tier);
    }
    upkeep_wanted_within(self, RETRY_MS);
    if (attempt == 0)
        return true;
    *failure = latest;
    tier_degrade(&self->tiers[tier]);
    if (is_new_failure)
        reporter_printf(self->reporter, "the store refuses new messages until it can write again: %s", failure->detail);
    return false;
}

void upkeep_measure(embedded_t *self, int tier)
{
    bool is_durable = tier == TIER_DURABLE;
    self->files[tier] = (tier_files_t){
        folder_size_of(&self->folder, is_durable ? FILE_DATABASE : FILE_SCRATCH),
        folder_size_of(&self->folder, is_durable ? FILE_DATABASE SUFFIX_WAL : FILE_SCRATCH SUFFIX_WAL),
    };
}

static bool has_long_wal(const embedded_t *self, int tier)
{
    return self->files[tier].wal > self->space.rotation_size;
}

/* A reader, such as a backup, keeps the WAL from being truncated. Nothing signals when it ends, so poll. */
static void shorten_wal(embedded_t *self, int tier)
{
    upkeep_measure(self, tier);
    if (!has_long_wal(self, tier))
        return;
    database_checkpoint(&self->tiers[tier].database, true);
    tier_recover(&self->tiers[tier]);
    upkeep_measure(self, tier);
    if (has_long_wal(self, tier))
        upkeep_wanted_within(self, RETRY_MS);
}

bool upkeep_commit(embedded_t *self, int tier, uint64_t sequence, bool shrink)
{
    choose_step(self, tier);
    /* While a reader holds the WAL, shrinking would only make the WAL longer. */
    shrink = shrink && !has_long_wal(self, tier);
    zjms_err_t err;
    for (int attempt = 0; (err = tier_commit(&self->tiers[tier], sequence, shrink)) != ZJMS_OK; attempt++)
        if (!upkeep_handle_failure(self, tier, err, attempt))
            return false;
    if (self->tier_failures[tier].code != ZJMS_OK)
        reporter_printf(self->reporter, "%s can be written again", self->tiers[tier].database.path);
    self->tier_failures[tier].code = ZJMS_OK;
    shorten_wal(self, tier);
    return true;
}

static bool rotate_journal(embedded_t *self, uint64_t most_size)
{
    if (!journal_rotate(&self->journal, self->tiers[TIER_DURABLE].progress.sequence, most_size))
        return false;
    self->file_operations = 0;
    return true;
}

bool upkeep_rotate_journal(embedded_t *self)
{
    tier_t *durable = &self->tiers[TIER_DURABLE];
    uint64_t sequence = journal_older_sequence(&self->journal);
    /* Shrinking moves live pages, so under load it waits until few of them are left. */
    bool shrink = durable->free_size > 4 * durable->used_size + 8 * self->space.rotation_size;
    if (durable->progress.sequence < sequence)
        upkeep_commit(self, TIER_DURABLE, sequence, shrink);
    return rotate_journal(self, self->space.rotation_size + JOURNAL_LEAST_SIZE);
}

int64_t embedded_deadline(const store_t *base)
{
    const embedded_t *self = (const embedded_t *)base;
    return self->upkeep_ms;
}

static bool needs_cleanup(const embedded_t *self, int tier)
{
    return self->tiers[tier].has_garbage || (self->tiers[tier].free_size > 0 && !has_long_wal(self, tier));
}

/* Returns whether the tier has more to do at once. */
static bool maintain_tier(embedded_t *self, int index)
{
    tier_t *tier = &self->tiers[index];
    if (!tier_is_open(tier))
        return false;
    if (!tier->degraded && tier->applied == 0)
        shorten_wal(self, index);
    bool records_expired = tier->next_expiry_ms <= clock_boot_ms() + self->clock_anchor.offset_ms;
    if (tier_waiting(tier) == 0 && !tier->degraded && !needs_cleanup(self, index) && !records_expired)
        return false;
    return upkeep_commit(self, index, tier->sequence, true) && needs_cleanup(self, index);
}

static void trim(embedded_t *self)
{
    for (int tier = 0; tier < TIER_COUNT; tier++)
        upkeep_measure(self, tier);
    /* On a full disk keep these files at their size, because acknowledgements need their blocks. */
    uint64_t held = journal_size(&self->journal) + self->files[TIER_DURABLE].wal + self->files[TIER_SCRATCH].wal;
    if (self->space.exhausted && !space_would_recover(&self->space, held))
        return;
    for (int tier = 0; tier < TIER_COUNT; tier++)
        if (tier_is_open(&self->tiers[tier]) && !self->tiers[tier].degraded) {
            zjms_err_t err = tier_trim(&self->tiers[tier]);
            upkeep_measure(self, tier);
            /* A reader has kept the WAL from being moved into the file, which only then shrinks. */
            if (err == ZJMS_OK && self->files[tier].wal > 0)
                upkeep_wanted_within(self, RETRY_MS);
        }
    for (int file = 0; file < JOURNAL_FILES; file++)
        rotate_journal(self, JOURNAL_LEAST_SIZE);
    buffer_free(&self->write_batch);
    buffer_free(&self->persistent);
}

void embedded_upkeep(store_t *base)
{
    embedded_t *self = (embedded_t *)base;
    bool busy = self->traffic > QUIET_TRAFFIC;
    self->traffic = 0;
    self->upkeep_ms = NEVER;
    if (busy)
        upkeep_wanted_within(self, UPKEEP_PERIOD_MS);
    bool degraded = self->tiers[TIER_DURABLE].degraded || self->tiers[TIER_SCRATCH].degraded;
    if (busy && !self->low_on_space && !self->space.exhausted && !degraded)
        return;

    bool more = false;
    for (int tier = 0; tier < TIER_COUNT; tier++)
        more |= maintain_tier(self, tier);
    if (more)
        upkeep_wanted_within(self, 0);
    else if (!busy)
        trim(self);
    space_reserve(&self->space, journal_size(&self->journal));

    /* Nothing announces that another program has freed space. */
    if (self->space.exhausted || self->low_on_space)
        upkeep_wanted_within(self, RETRY_MS);
    int64_t expiry_ms = self->tiers[TIER_DURABLE].next_expiry_ms;
    if (expiry_ms < NEVER / 2)
        upkeep_wanted_within(self, time_left_ms(expiry_ms - self->clock_anchor.offset_ms) + EXPIRY_SLACK_MS);
}
