/*
 * The header of a stored row: everything but its messages. A row holds one large message batch or many small ones, so
 * that messages with different envelopes still share the cost of a row. A batch is either in the row's own body, or is
 * a shared body to which the head refers. Such a reference lasts until all the part's messages are settled.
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
    int64_t time_ms;    /* when it is due in LEVEL_DELAYED, and elsewhere when it expires */
    uint64_t shared_id; /* 0 if the batch is in the row's own body */
} row_part_t;

static inline int64_t row_part_time(uint64_t position, const batch_t *batch)
{
    return position_level(position) == LEVEL_DELAYED ? batch->due_ms : batch->expires_ms;
}

static inline uint64_t row_part_size(const row_part_t *part)
{
    return (uint64_t)part->count * part->mean_size;
}

typedef struct {
    position_range_t span;
    uint32_t count;
    int64_t body; /* 0 if the row has no body of its own */
    int64_t size; /* of its own body */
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
    uint64_t references[HEAD_MAX_PARTS / 64]; /* a bit for each part that refers to a shared body */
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
    bool sparse; /* may be worth rewriting without its settled messages; head_from_columns ignores it */
} head_columns_t;

/* Computes `expires_ms` and `due_ms` first. The marks borrow from `scratch`, which may fail. */
head_columns_t head_to_columns(head_t *head, buffer_t *scratch);
void head_from_columns(const head_columns_t *columns, head_t *head);
/* Finds the batch of each part in a row's own body, and leaves the others empty. False if the row is damaged. */
bool head_scan_batches(const head_t *head, slice_t body, batch_t batches[HEAD_MAX_PARTS]);
/*
 * Fills in those others, given the shared bodies that the head refers to, end to end. A nil stands for a damaged one,
 * whose batch stays empty. False if they do not match the head.
 */
bool head_scan_shared_batches(const head_t *head, slice_t bodies, batch_t batches[HEAD_MAX_PARTS]);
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
position_range_t head_part_span(const head_t *head, const row_part_t *part);
/* Marks the part's messages as settled, and returns how many were not. */
uint32_t head_settle_part(head_t *head, const row_part_t *part);
/* The id of the shared body to which this part still refers, or 0. */
uint64_t head_reference(const head_t *head, uint32_t part);
/* Calls `add` with 1 for each reference that only `after` has, and with -1 for each that only `before` has. */
void head_compare_references(const head_t *head, live_t before, live_t after,
                             void (*add)(void *user, uint64_t id, int change), void *user);
/* Whether keeping only the unsettled messages would at least halve the row's own body. */
bool head_body_is_sparse(const head_t *head);
/*
 * A part that has few messages left should copy them out of its shared body, if such a copy for each reference would at
 * least halve the space. Returns the most references for which that holds, which is 0 for most parts.
 */
uint64_t head_most_references(const head_t *head, uint32_t index);
/* About how many bytes a read of the row returns, with its shared bodies. */
uint64_t head_read_size(const head_t *head);

/*
 * Reads the batches of the row's own body, with times on the store's clock. They are valid until the next fetch.
 * Returns false if the row is damaged or the query failed.
 */
bool head_fetch_batches(database_t *database, const head_t *head, batch_t batches[HEAD_MAX_PARTS]);
/* Tell the operator, once, that these positions are damaged. */
void head_report_damage(database_t *database, position_range_t span);

#endif
