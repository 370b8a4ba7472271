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
    buffer_t persistent;    /* its persistent changes, when it has others too */
    size_t file_operations; /* in the journal file whose turn it is */

    failure_t write_batch_failure;       /* why the last batch failed, until it succeeds */
    failure_t tier_failures[TIER_COUNT]; /* why a tier is stranded */
    bool low_on_space;
    tier_files_t files[TIER_COUNT]; /* their sizes on the disk after the last commit */

    int64_t upkeep_ms; /* when upkeep is next wanted */
    uint64_t traffic;  /* a measure of the load since the last upkeep */
};

/* Most runs never need this tier, so it is opened for its first row. */
zjms_err_t store_open_scratch(store_t *self);

/* Note that a tier failed. Returns whether it is worth another try at once; if not, the tier is stranded. */
bool upkeep_handle_failure(store_t *self, int tier, zjms_err_t err, int attempt);
/* Commit a tier up to `sequence`, or strand it. */
bool upkeep_commit(store_t *self, int tier, uint64_t sequence, bool shrink);
/* Let the journal's files change turns, after the database has taken in the older one. */
bool upkeep_rotate_journal(store_t *self);
/* Update `files`. */
void upkeep_measure(store_t *self, int tier);
/* Note work of about this many bytes, which will need tidying after. */
void upkeep_note_traffic(store_t *self, uint64_t bytes);
void upkeep_wanted_within(store_t *self, int64_t delay_ms);

#endif
