/* The key-value records in a database, such as queue definitions and XA branches. Times are on the store's clock. */
#ifndef STORE_DB_RECORDS_H
#define STORE_DB_RECORDS_H

#include "store/db/database.h"

/* The columns that record_next reads. */
#define RECORD_COLUMNS "kind, key, value, expires, checksum, id"

typedef struct {
    record_kind_t kind;
    slice_t key;
    slice_t value;
    int64_t expires_ms;
    int64_t id;
    bool intact;
} stored_record_t;

/* A record that came from record_next is a single row, and is stored unchanged. */
void records_set(database_t *database, const stored_record_t *record);
void records_unset(database_t *database, record_kind_t kind, slice_t key);
/* Step a query for RECORD_COLUMNS. The record borrows from the query. */
bool record_next(database_t *database, sqlite3_stmt *query, stored_record_t *record);
/* The value is valid until database_reset_queries. It is absent if the record is missing, expired or damaged. */
slice_t records_find(database_t *database, record_kind_t kind, slice_t key, int64_t now_ms);
/* Visit those that never expire; a damaged one fails the database. */
zjms_err_t records_each(database_t *database,
                        zjms_err_t (*visit)(void *user, record_kind_t kind, slice_t key, slice_t value), void *user);
/* Delete expired ones until the transaction's work passes `most_work`, and return when the next one expires. */
int64_t records_delete_expired(database_t *database, int64_t now_ms, uint64_t most_work);

#endif
