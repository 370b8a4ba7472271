/* A SQLite database as a source for reads. */
#ifndef STORE_DB_DATABASE_SOURCE_H
#define STORE_DB_DATABASE_SOURCE_H

#include "store/db/source.h"

typedef struct {
    database_t *database;
    sqlite3_stmt *query;
    row_scan_t scan;
    buffer_t shared; /* the shared bodies of the row that was fetched last */
} database_source_t;

/* The result points to `self`. */
source_t database_source(database_source_t *self, database_t *database);

#endif
