/*
 * The header of a stored row: everything but its messages. A row holds one large message batch or many small ones, so
 * that messages with different envelopes still share the cost of a row.
 */
#ifndef STORE_DB_HEAD_H
#define STORE_DB_HEAD_H

#include "store/db/database.h"

/* The columns that head_next reads. */
#define HEAD_COLUMNS "queue, last, count, weight, body, size, body_checksum, expires, due, checksum, marks"

enum { HEAD_MAX_PARTS = 128 };

/* One message batch within a row. Positions between two parts count as settled. */
typedef struct {
    uint16_t index; /* of its first message */
    uint16_t count;
    uint32_t mean_size;
    int64_t time_ms; /* when it is due in LEVEL_DELAYED, and elsewhere when it expires */
} row_part_t;

typedef struct {
    position_range_t span;
    uint32_t count;
    int64_t body;
    int64_t size;
    int64_t body_checksum;
    int64_t expires_ms; /* this and `due_ms` are those of the earliest unsettled part, or NEVER */
    int64_t due_ms;
    bool intact; /* if false, `span` is a guess and the other fields are meaningless */
    uint32_t part_count;
    row_part_t parts[HEAD_MAX_PARTS];
    uint16_t delivery_counts[BATCH_MAX_COUNT];
} head_t;

/* The number and size of a row's unsettled messages. */
typedef struct {
    uint32_t count;
    uint64_t bytes;
} live_t;

/* A head as a database holds it. */
typedef struct {
    int64_t queue;
    int64_t last;
    int64_t count;
    int64_t mean_size;
    int64_t body;
    int64_t size;
    int64_t body_checksum;
    int64_t expires_ms;
    int64_t due_ms;
    int64_t checksum;
    slice_t marks;
    bool sparse; /* worth rewriting without its settled messages; head_from_columns ignores it */
} head_columns_t;

/* Computes `expires_ms` and `due_ms` first. The marks borrow from `scratch`, which may fail. */
head_columns_t head_to_columns(head_t *head, buffer_t *scratch);
void head_from_columns(const head_columns_t *columns, head_t *head);
/* Finds the batch of each part in a row's body. False if the row is damaged. */
bool head_scan_batches(const head_t *head, slice_t body, batch_t batches[HEAD_MAX_PARTS]);
/* Tell the operator that these positions of the store at `place` are damaged, unless `reported` has them already. */
void head_report_damage_in(const char *place, reporter_t reporter, positions_t *reported, position_range_t span);

/* Step a query for HEAD_COLUMNS. */
bool head_next(database_t *database, sqlite3_stmt *query, head_t *head);
/*
 * Queries the heads from a position on. It continues into later queues, so that a damaged key cannot end a scan early.
 */
sqlite3_stmt *head_seek(database_t *database, uint64_t queue, uint64_t position);
/* Returns false if the row already exists. */
bool head_insert(database_t *database, head_t *head);
void head_save_delivery_counts(database_t *database, head_t *head);
/* Deletes the row's head and its body. */
void head_delete(database_t *database, const head_t *head);
live_t head_live(const head_t *head);
bool head_part_is_live(const head_t *head, const row_part_t *part);

/*
 * Reads the batch of each part, with times on the store's clock. They are valid until the next fetch. Returns false if
 * the row is damaged or the query failed.
 */
bool head_fetch_batches(database_t *database, const head_t *head, batch_t batches[HEAD_MAX_PARTS]);
/* Tell the operator, once, that these positions are damaged. */
void head_report_damage(database_t *database, position_range_t span);

#endif
