/*
 * A tier is a database plus the operations that it has not committed yet. The durable tier holds persistent data, and
 * its pending operations are in the journal. The scratch tier holds non-persistent messages, and keeps its pending
 * operations in memory.
 *
 * Operations are applied late, so a message that is settled in the meantime never reaches the database. A read applies
 * them but need not commit them. They are applied one priority level at a time, so that neighbouring messages share a
 * row. A failure rolls back, and the operations are applied again next time.
 */
#ifndef STORE_TIER_H
#define STORE_TIER_H

#include "store/db/schema.h"
#include "store/operation.h"

typedef struct {
    database_t database;
    const journal_t *journal;           /* or NULL */
    const clock_anchor_t *clock_anchor; /* of this boot; with none, no record expires */
    buffer_t held;                      /* the operations' bytes, when there is no journal */
    buffer_t fetched;                   /* bytes read back from the journal */
    journal_location_t fetched_location;
    buffer_t operations;
    size_t applied;         /* how many operations are in the open transaction */
    uint64_t waiting_size;  /* the total bytes of the operations */
    uint64_t sequence;      /* of the last batch added */
    progress_t progress;    /* as last committed, except that the clock anchor is the one to save next */
    uint64_t step_size;     /* how much work a transaction may do */
    bool degraded;          /* commits fail, so applied changes stay in memory */
    bool has_garbage;       /* there may be sparse rows or dropped queues */
    int64_t next_expiry_ms; /* of a record, on the store's clock */
    uint64_t used_size;     /* of the file's pages, as last committed */
    uint64_t free_size;
    uint64_t commits;
} tier_t;

/* Open and upgrade a database. An empty one starts from `fresh`. Close it even after a failure. */
zjms_err_t tier_open(tier_t *self, const char *path, database_mode_t mode, reporter_t reporter,
                     const progress_t *fresh);
void tier_close(tier_t *self);

/* All zeros is a tier that is not open, in which reads find nothing. */
static inline bool tier_is_open(const tier_t *self)
{
    return self->database.handle != NULL;
}

static inline size_t tier_waiting(const tier_t *self)
{
    return self->operations.size / sizeof(operation_t);
}

/* Make sure that adding this many operations and bytes cannot fail. */
bool tier_reserve(tier_t *self, size_t count, size_t size);
/*
 * It counts as 1 + `extra_places` operations. A tier with no journal copies `encoded` and sets the operation's location
 * itself.
 */
void tier_add(tier_t *self, operation_t operation, slice_t encoded);
zjms_err_t tier_add_entry(tier_t *self, const journal_entry_t *entry);

/* Applies every pending operation, so that queries see them. */
zjms_err_t tier_catch_up(tier_t *self);
/* Applies and commits at least the batches up to `sequence`. It also collects some garbage, and may shrink the file. */
zjms_err_t tier_commit(tier_t *self, uint64_t sequence, bool shrink);
/* Roll back after a failure, which is returned. */
zjms_err_t tier_recover(tier_t *self);
/* Stops writing to the disk until the next tier_commit. */
void tier_degrade(tier_t *self);
/* Give back the WAL's space and the memory that a burst took. Nothing may be waiting. */
zjms_err_t tier_trim(tier_t *self);

#endif
