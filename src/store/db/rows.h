/*
 * Changes a database's rows and keeps the totals and the counts of references in step. Replaying the same changes in
 * order gives the same rows, so a transaction may end in the middle of a write batch.
 */
#ifndef STORE_DB_ROWS_H
#define STORE_DB_ROWS_H

#include "store/db/row_writer.h"

/* A writer that inserts into this database. */
row_writer_t rows_writer(database_t *database);
/* Has a writer with no open row go on with the stored row before `span`, if that can take this reference. */
void rows_extend(row_writer_t *writer, position_range_t span, row_part_t reference);

/* Raises delivery counts, and writes a row only once for consecutive changes to it. Initialise only `database`. */
typedef struct {
    database_t *database;
    position_range_t known; /* this range has no row other than `head` */
    bool has_head;
    bool is_changed;
    live_t stored;
    head_t head;
} count_updater_t;

/* Whether the start of `span` can be updated without loading another row. */
bool count_updater_reaches(const count_updater_t *self, position_range_t span);
/* Raises the counts in at most one row to `delivery_count`, and advances `span` past the part that was done. */
void count_updater_raise(count_updater_t *self, position_range_t *span, uint16_t delivery_count);
void count_updater_flush(count_updater_t *self);

/* Copies a row from another database, given its head and batches. Its shared bodies must be here already. */
void rows_copy(database_t *database, const head_t *head, const batch_t *batches);
/* Adds a row to its queue's totals. */
void rows_count(database_t *database, const head_t *head);

/* These two stop once the transaction's work passes `most_work`, and return whether there may be more to do. */
bool rows_split_sparse(database_t *database, uint64_t most_work);
bool rows_delete_dropped(database_t *database, uint64_t most_work);

#endif
