/*
 * A checkpoint turns the pending changes into statements on the rows, totals and records. A message that was settled
 * meanwhile is never written, small neighbours share a row, and each row and record is written once.
 */
#ifndef STORE_POSTGRESQL_CHECKPOINT_H
#define STORE_POSTGRESQL_CHECKPOINT_H

#include "store/db/row_writer.h"
#include "store/postgresql/pending.h"
#include "store/postgresql/references.h"

/* Initialise only the first two members. */
typedef struct {
    sql_t *sql;
    int64_t host;

    /* What its statements will do: */
    int64_t size_change;
    bool makes_garbage;
    bool needs_size;         /* `size_change` is not all, so the stored size must be read again */
    int64_t first_expiry_ms; /* of the records that it sets */

    const pending_t *pending;
    buffer_t puts, updates, records; /* operations, sorted */
    buffer_t extending;              /* the puts that may join the stored row before them */
    size_t ranges_asked;
    totals_t totals; /* the change to one queue that is not sent yet */
    int64_t totals_size;
    references_t references;
} checkpoint_t;

/* Reads the heads that the changes touch, in one round trip. */
void checkpoint_prepare(checkpoint_t *self, pending_t *pending);
/* Queues the statements. No sql_commit may come between the two calls. */
void checkpoint_send(checkpoint_t *self);
/* Queues statements that write a stored row again without its settled messages. */
void checkpoint_split_row(checkpoint_t *self, const head_t *head, const sparse_row_t *row);
/* Queues statements that delete a row of a dropped queue, even a damaged one. */
void checkpoint_delete_dropped_row(checkpoint_t *self, const head_t *head);
/* Needed after those two. */
void checkpoint_send_references(checkpoint_t *self);

#endif
