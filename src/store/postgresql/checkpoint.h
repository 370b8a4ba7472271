/*
 * A checkpoint turns the pending changes into statements on the rows, totals and records. A message that was settled
 * meanwhile is never written, small neighbours share a row, and each row and record is written once.
 */
#ifndef STORE_POSTGRESQL_CHECKPOINT_H
#define STORE_POSTGRESQL_CHECKPOINT_H

#include "store/db/row_writer.h"
#include "store/postgresql/pending.h"
#include "store/postgresql/tables.h"

/* Initialise only the first two members. */
typedef struct {
    sql_t *sql;
    int64_t host;

    /* What its statements will do: */
    int64_t size_change;
    bool makes_garbage;
    bool drops_queue;
    int64_t first_expiry_ms; /* of the records that it sets */

    const pending_t *pending;
    buffer_t puts, updates, records; /* operations, sorted */
    size_t ranges_asked;
    totals_t totals; /* the change to one queue that is not sent yet */
    int64_t totals_size;
} checkpoint_t;

/* Reads the heads that the changes touch, in one round trip. */
void checkpoint_prepare(checkpoint_t *self, pending_t *pending);
/* Queues the statements. No sql_commit may come between the two calls. */
void checkpoint_send(checkpoint_t *self);
/* Queues statements that write a stored row again without its settled messages. */
void checkpoint_split_row(checkpoint_t *self, const head_t *head, const batch_t *batches);

#endif
