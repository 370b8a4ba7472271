/* An open embedded store, for the files that implement it. */
#ifndef STORE_STATE_H
#define STORE_STATE_H

#include "store/journal/space.h"
#include "store/ops.h"
#include "store/removal.h"
#include "store/tier.h"

enum { TIER_DURABLE, TIER_SCRATCH, TIER_COUNT };

typedef struct {
    uint64_t database;
    uint64_t wal;
} tier_files_t;

struct embedded {
    store_t base;
    folder_t folder;
    reporter_t reporter;
    journal_t journal;
    space_t space;
    removal_t removal;
    tier_t tiers[TIER_COUNT];
    clock_anchor_t clock_anchor;
    bool opened;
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

/* These are its store_ops_t. */
zjms_err_t embedded_each_record(store_t *base, store_record_fn *visit, void *user);
zjms_err_t embedded_each_totals(store_t *base, store_totals_fn *visit, void *user);
zjms_err_t embedded_apply(store_t *base, slice_t changes);
zjms_err_t embedded_read(store_t *base, slice_t reads, buffer_t *results);
zjms_err_t embedded_free_space(store_t *base, uint64_t *bytes);
uint64_t embedded_returning_space(const store_t *base);
bool embedded_spare_disk(const store_t *base);
zjms_err_t embedded_check_files(const store_t *base);
zjms_err_t embedded_rescue(store_t *base, bool checks_files);
int64_t embedded_deadline(const store_t *base);
void embedded_upkeep(store_t *base);

/* Opens the tier for non-persistent rows. Most dispatchers never need it, so this waits for the first such row. */
zjms_err_t embedded_open_scratch(embedded_t *self);

/* Records a tier's failure. Returns true to retry at once; otherwise the tier is now degraded. */
bool upkeep_handle_failure(embedded_t *self, int tier, zjms_err_t err, int attempt);
/* Commits a tier up to `sequence`. On failure the tier is degraded, and this returns false. */
bool upkeep_commit(embedded_t *self, int tier, uint64_t sequence, bool shrink);
/* Applies the older journal file to the database, then switches to that file. */
bool upkeep_rotate_journal(embedded_t *self);
/* Update `files`. */
void upkeep_measure(embedded_t *self, int tier);
/* Records about this many bytes of load, and schedules upkeep. */
void upkeep_note_traffic(embedded_t *self, uint64_t bytes);
void upkeep_wanted_within(embedded_t *self, int64_t delay_ms);

#endif
