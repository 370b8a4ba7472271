/* Each queue's message count and size, kept in step with its rows. The database caches the entry that was used last. */
#ifndef STORE_DB_TOTALS_H
#define STORE_DB_TOTALS_H

#include "store/db/database.h"

/* The columns that totals_from_columns reads. */
#define TOTALS_COLUMNS "id, count, delayed, bytes, next_counter, dropped, checksum"

/* False if it is damaged. */
bool totals_from_columns(sqlite3_stmt *row, totals_entry_t *cached);
/* The entry is valid until another queue's is requested. Set `changed` to have it saved. */
totals_entry_t *totals_of(database_t *database, uint64_t queue);
/* Adds messages to the totals, or subtracts them if the numbers are negative. */
void totals_add(database_t *database, uint64_t queue, uint64_t position, int64_t count, int64_t bytes);
/* Records that the queue has used a position, so that it is not used again. */
void totals_note_position(database_t *database, uint64_t queue, uint64_t position);
void totals_drop(database_t *database, uint64_t queue);
void totals_delete(database_t *database, uint64_t queue);
/* Needed before a commit, and before the table is queried. */
void totals_save(database_t *database);
/* Visit those that are not dropped. */
void totals_each(database_t *database, void (*visit)(void *user, const totals_t *totals), void *user);

#endif
