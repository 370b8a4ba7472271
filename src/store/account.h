/* Each queue's totals, kept in step with its rows. The database holds the last one touched in memory. */
#ifndef STORE_ACCOUNT_H
#define STORE_ACCOUNT_H

#include "store/database.h"

/* The columns that account_from_columns reads. */
#define ACCOUNT_COLUMNS "id, count, delayed, bytes, next_counter, dropped, checksum"

/* False if it is damaged. */
bool account_from_columns(sqlite3_stmt *row, account_t *account);
/* Lent until another queue's is asked for. Set `changed` to have it saved. */
account_t *account_of(database_t *database, uint64_t queue);
/* Count messages in or, with negative numbers, out. */
void account_count(database_t *database, uint64_t queue, uint64_t position, int64_t count, int64_t bytes);
/* Note that the queue had a position. */
void account_pass(database_t *database, uint64_t queue, uint64_t position);
void account_drop(database_t *database, uint64_t queue);
void account_delete(database_t *database, uint64_t queue);
/* Needed before a commit, and before the table is queried. */
void account_save(database_t *database);
/* Visit those that are not dropped. */
void account_each(database_t *database, void (*visit)(void *user, const totals_t *totals), void *user);

#endif
