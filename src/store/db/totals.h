/* Each queue's totals, kept in step with its rows. The database holds the last one touched in memory. */
#ifndef STORE_DB_TOTALS_H
#define STORE_DB_TOTALS_H

#include "store/db/database.h"

/* The columns that totals_from_columns reads. */
#define TOTALS_COLUMNS "id, count, delayed, bytes, next_counter, dropped, checksum"

/* False if it is damaged. */
bool totals_from_columns(sqlite3_stmt *row, totals_entry_t *cached);
/* Lent until another queue's is asked for. Set `changed` to have it saved. */
totals_entry_t *totals_of(database_t *database, uint64_t queue);
/* Count messages in or, with negative numbers, out. */
void totals_add(database_t *database, uint64_t queue, uint64_t position, int64_t count, int64_t bytes);
/* Note that the queue had a position. */
void totals_note_position(database_t *database, uint64_t queue, uint64_t position);
void totals_drop(database_t *database, uint64_t queue);
void totals_delete(database_t *database, uint64_t queue);
/* Needed before a commit, and before the table is queried. */
void totals_save(database_t *database);
/* Visit those that are not dropped. */
void totals_each(database_t *database, void (*visit)(void *user, const totals_t *totals), void *user);

#endif
