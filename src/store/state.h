/* An open store, for the files that implement store.h. */
#ifndef STORE_STATE_H
#define STORE_STATE_H

#include "store/journal/space.h"
#include "store/removal.h"
#include "store/store.h"
#include "store/tier.h"

enum { TIER_DURABLE, TIER_SCRATCH, TIER_COUNT };

typedef struct {
    uint64_t database;
    uint64_t wal;
} tier_files_t;

struct store {
    folder_t folder;
    reporter_t reporter;
    journal_t journal;
    space_t space;
    removal_t removal;
    tier_t tiers[TIER_COUNT];
    clock_anchor_t clock_anchor;
    bool opened;
    bool saw_reboot;
    store_stats_t stats;

    buffer_t write_batch;   /* the operations of the batch being applied */
    buffer_t persistent;    /* the batch's persistent changes, if it has others too */
    size_t file_operations; /* the operations_cost of the current journal file */

    failure_t write_batch_failure;       /* why the last batch failed, until it succeeds */
    failure_t tier_failures[TIER_COUNT]; /* why a tier is degraded */
    bool low_on_space;
    tier_files_t files[TIER_COUNT]; /* their sizes on the disk after the last commit */

    int64_t upkeep_ms; /* when upkeep is next wanted */
    uint64_t traffic;  /* a measure of the load since the last upkeep */
};

/* Opens the tier for non-persistent rows. Most dispatchers never need it, so this waits for the first such row. */
zjms_err_t store_open_scratch(store_t *self);

/* Records a tier's failure. Returns true to retry at once; otherwise the tier is now degraded. */
bool upkeep_handle_failure(store_t *self, int tier, zjms_err_t err, int attempt);
/* Commits a tier up to `sequence`. On failure the tier is degraded, and this returns false. */
bool upkeep_commit(store_t *self, int tier, uint64_t sequence, bool shrink);
/* Applies the older journal file to the database, then switches to that file. */
bool upkeep_rotate_journal(store_t *self);
/* Update `files`. */
void upkeep_measure(store_t *self, int tier);
/* Records about this many bytes of load, and schedules upkeep. */
void upkeep_note_traffic(store_t *self, uint64_t bytes);
void upkeep_wanted_within(store_t *self, int64_t delay_ms);

#endif
