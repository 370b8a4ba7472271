/*
 * A database and the operations that it has not committed yet. There is one tier for what is persistent, whose
 * operations' bytes are in the journal, and one for what is not, which holds them in memory.
 *
 * Operations are applied late, so that a row that is settled meanwhile costs the database nothing. Reading applies
 * them, but need not commit them. They are applied a lane at a time, so that neighbours share a row and its writes.
 * Any failure rolls back, and they are applied again the next time.
 */
#ifndef STORE_TIER_H
#define STORE_TIER_H

#include "store/db/schema.h"
#include "store/operation.h"

typedef struct {
    database_t database;
    const journal_t *journal;           /* or NULL */
    const clock_anchor_t *clock_anchor; /* of this boot; with none, no record expires */
    buffer_t held;                      /* the bytes, when there is no journal */
    buffer_t fetched;                   /* from the journal */
    journal_location_t fetched_location;
    buffer_t operations;
    size_t applied;         /* how many of them are in the open transaction */
    uint64_t waiting_size;  /* the bytes of them all */
    uint64_t sequence;      /* of the last batch added */
    progress_t progress;    /* as committed, but for the stamp, which the next commit saves */
    uint64_t step_size;     /* how much work a transaction may do */
    bool degraded;          /* it cannot commit, so what is applied stays in memory */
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
/* A tier with no journal copies `encoded`, and places the operation itself. */
void tier_add(tier_t *self, operation_t operation, slice_t encoded);
zjms_err_t tier_add_entry(tier_t *self, const journal_entry_t *entry);

/* Apply all, so that queries see it. */
zjms_err_t tier_catch_up(tier_t *self);
/* Apply and commit at least the batches up to `sequence`, with a step of tidying and, if asked, of shrinking. */
zjms_err_t tier_commit(tier_t *self, uint64_t sequence, bool shrink);
/* Roll back after a failure, which is returned. */
zjms_err_t tier_recover(tier_t *self);
/* From now until the next commit, write nothing. */
void tier_degrade(tier_t *self);
/* Give back the WAL's space and the memory that a burst took. Nothing may be waiting. */
zjms_err_t tier_trim(tier_t *self);

#endif
