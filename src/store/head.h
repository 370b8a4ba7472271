/* The head of a stored row: all but its run. */
#ifndef STORE_HEAD_H
#define STORE_HEAD_H

#include "store/database.h"

/* The columns that head_next reads. */
#define HEAD_COLUMNS "queue, last, count, weight, body, size, body_checksum, expires, due, checksum, marks"

typedef struct {
    span_t span;
    uint32_t count;
    uint32_t weight;
    int64_t body;
    int64_t size;
    int64_t body_checksum;
    int64_t expires_ms; /* these two are NEVER where they do not apply */
    int64_t due_ms;
    bool sound; /* if not, `span` is a guess and the rest means nothing */
    uint16_t marks[RUN_MAX_COUNT];
} head_t;

/* Step a query for HEAD_COLUMNS. */
bool head_next(database_t *database, sqlite3_stmt *query, head_t *head);
/* Query the heads from a position on, running into later queues, so that a damaged key cannot end a walk early. */
sqlite3_stmt *head_seek(database_t *database, uint64_t queue, uint64_t position);
/* False if the row is there already. */
bool head_insert(database_t *database, const head_t *head);
void head_save_marks(database_t *database, const head_t *head);
/* Delete the row, body and all. */
void head_delete(database_t *database, const head_t *head);
/* How many of its messages are not gone. */
uint32_t head_live_count(const head_t *head);

/* Lend the run, on the store's clock, until the next one is asked for. False if it is damaged or the query failed. */
bool head_fetch_run(database_t *database, const head_t *head, run_t *run);
/* Tell the operator, once, that these positions are damaged. */
void head_report_damage(database_t *database, span_t span);

#endif
