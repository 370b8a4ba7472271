/*
 * Changing a database's rows, with their queues' totals. Doing the same changes again, in order, gives the same rows,
 * which lets a transaction end in the middle of a batch.
 */
#ifndef STORE_DB_ROWS_H
#define STORE_DB_ROWS_H

#include "store/db/head.h"

/* Gathers runs into rows. Start with only `database` set. No other change to the rows may come before it is flushed. */
typedef struct {
    database_t *database;
    head_t head;
    buffer_t body;
    uint64_t limit; /* where the next stored row starts */
} row_writer_t;

/* Whether the open row can take these positions and bytes too. */
bool row_writer_fits(const row_writer_t *self, position_range_t span, size_t size);
/* The run's times are on the store's clock. A run that is stored already is left out. */
void row_writer_put(row_writer_t *self, const row_t *row);
void row_writer_flush(row_writer_t *self);
/* Flush, and free its memory. */
void row_writer_close(row_writer_t *self);

/* Raises marks, writing a row once however many of them it gets in succession. Start with only `database` set. */
typedef struct {
    database_t *database;
    position_range_t known; /* the only row here is `head`, if `has_head` */
    bool has_head;
    bool is_changed;
    live_t stored;
    head_t head;
} count_updater_t;

/* Whether marking from the span's start needs no other row. */
bool count_updater_reaches(const count_updater_t *self, position_range_t span);
/* Raise the marks of at most one row to `mark`, and move `span` past what was done. */
void count_updater_raise(count_updater_t *self, position_range_t *span, uint16_t delivery_count);
void count_updater_flush(count_updater_t *self);

/* Put a row of another database, whose runs are given. */
void rows_copy(database_t *database, const head_t *head, const batch_t *batches);
/* Add it to its queue's totals. */
void rows_count(database_t *database, const head_t *head);

/* These two stop once the transaction's work passes `most_work`, and return whether there may be more to do. */
bool rows_split_sparse(database_t *database, uint64_t most_work);
bool rows_delete_dropped(database_t *database, uint64_t most_work);

#endif
