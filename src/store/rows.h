/*
 * Changing a database's rows, with their queues' totals. Doing the same changes again, in order, gives the same rows,
 * which lets a transaction end in the middle of a batch.
 */
#ifndef STORE_ROWS_H
#define STORE_ROWS_H

#include "store/head.h"

/* The run's times are on the store's clock. */
void rows_put(database_t *database, const row_t *row);
/* Put the messages [from, to) of a stored row, whose own run is given. */
void rows_put_part(database_t *database, const head_t *head, uint32_t from, uint32_t to, const run_t *run);
/* Raise marks to `mark` until the transaction's work passes `most_work`, and move `span` past what was done. */
void rows_mark(database_t *database, span_t *span, uint16_t mark, uint64_t most_work);

/* These two stop once the transaction's work passes `most_work`, and return whether there may be more to do. */
bool rows_split_sparse(database_t *database, uint64_t most_work);
bool rows_delete_dropped(database_t *database, uint64_t most_work);

#endif
