/*
 * The store's connection, and the transactions that write through it.
 *
 * Each transaction begins by adding the next sequence number to the journal table. That statement locks the host's row,
 * and fails unless the row still has this connection's epoch. A small batch goes into that journal row and costs
 * nothing more. A checkpoint instead writes the other tables, and empties the journal.
 *
 * After any failure the outcome is unknown. A new connection then raises the epoch, which shuts out the old one. That
 * is a real write, so once it has committed, the synchronous standby also has whatever the journal shows.
 */
#ifndef STORE_POSTGRESQL_SESSION_H
#define STORE_POSTGRESQL_SESSION_H

#include "store/postgresql/checkpoint.h"
#include "store/postgresql/term.h"

/* Initialise only the first two members. */
typedef struct {
    lease_t *lease;
    reporter_t reporter;

    sql_t sql;
    int64_t host;
    int64_t epoch;
    bool has_connected;
    uid128_t identity;
    bool was_restored; /* or it lacks writes that this process saw committed */
    int64_t clock_offset_ms;
    int64_t anchor_ms; /* when the clocks are next stored */

    uint64_t sequence;      /* of the last transaction that is known to have committed */
    uint64_t journal_start; /* no row of the journal is older */
    enum { WRITE_NONE, WRITE_JOURNAL, WRITE_CHECKPOINT } in_doubt;
    pending_t pending;
    uint64_t commits;
    size_t largest_write; /* of this connection, whose buffers never shrink */

    uint64_t stored_size;
    bool has_garbage;
    int64_t next_expiry_ms; /* of a record, on the store's clock */
    positions_t damaged;    /* the rows that were already reported */
} session_t;

/* Connects, and reads the journal into `pending`. Close it even after a failure. */
zjms_err_t session_open(session_t *self);
void session_close(session_t *self);
/* Connects again if need be, and settles the transaction that was in doubt. Call it before each of the others. */
zjms_err_t session_resume(session_t *self);

/* Adds changes that are already pending to the journal. */
zjms_err_t session_append(session_t *self, slice_t changes);
/* Writes all that is pending to the tables. It does nothing if there is none. */
zjms_err_t session_checkpoint(session_t *self);

/* For a checkpoint with other statements: queue those between these two calls. */
void session_begin(session_t *self);
zjms_err_t session_commit(session_t *self, const checkpoint_t *checkpoint);

void session_report_damage(session_t *self, position_range_t span);

#endif
