/*
 * The tables as a source for reads. A read that the pending changes would affect makes a checkpoint first; any other
 * costs one round trip and no commit.
 */
#ifndef STORE_POSTGRESQL_TABLE_SOURCE_H
#define STORE_POSTGRESQL_TABLE_SOURCE_H

#include "store/db/source.h"
#include "store/postgresql/session.h"

/* A place in a scan's order. */
typedef struct {
    int64_t time_ms;
    int64_t queue;
    int64_t last;
} row_key_t;

typedef struct {
    session_t *session;
    row_scan_t scan;
    sql_rows_t page;
    int page_size;     /* how many rows were asked for */
    row_key_t current; /* the key of the page's current row */
    sql_rows_t answer; /* to a query that is not a scan */
    buffer_t shared;   /* the shared bodies of the row that was fetched last */
} table_source_t;

/* The result points to `self`. A failure is left in the session's connection. */
source_t table_source(table_source_t *self, session_t *session);

#endif
