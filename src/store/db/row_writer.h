/* Packs message batches into rows, so that small neighbours share one. It does no I/O of its own. */
#ifndef STORE_DB_ROW_WRITER_H
#define STORE_DB_ROW_WRITER_H

#include "store/db/head.h"

/* Damage loses a whole row, so rows are combined only when there are at least this many changes to apply. */
enum { LEAST_SHARING_STEPS = 64 };

/* Initialise only the callbacks and `user`. Flush it before any other change to the rows. */
typedef struct {
    /* Store a finished row. */
    void (*insert)(void *user, head_t *head, const buffer_t *body);
    /* Optional: hears of each batch, even if all its messages are settled. */
    void (*note)(void *user, position_range_t span);
    /* Optional: where the first stored row that ends after the start of `span` starts, or UINT64_MAX. */
    uint64_t (*find_limit)(void *user, position_range_t span);
    void *user;
    head_t head;
    buffer_t body;
    uint64_t shared_size; /* of the shared bodies that the open row refers to */
    uint64_t limit;
} row_writer_t;

/* Whether the open row can take these positions and bytes too. */
bool row_writer_fits(const row_writer_t *self, position_range_t span, size_t size);
/*
 * The batch's times must be on the store's clock. Returns its delivery counts, which may be raised until the next call,
 * or NULL for a batch that is already stored and so is skipped.
 */
uint16_t *row_writer_put(row_writer_t *self, const row_t *row);
/* The same for a reference to a shared body, which must be stored by the time that the row is committed. */
uint16_t *row_writer_refer(row_writer_t *self, position_range_t span, row_part_t part);
/* Write a stored row again, given its head and the batches of its own body. */
void row_writer_copy(row_writer_t *self, const head_t *head, const batch_t *batches);
/*
 * Whether a stored row has only references, and room for one more. Writing it again with that one keeps publishes that
 * come slowly from taking a row each in every queue.
 */
bool row_can_be_extended(const head_t *head, position_range_t span, row_part_t reference);
/* Write such a row again, and leave it open. */
void row_writer_reopen(row_writer_t *self, const head_t *head);

/* A sparse row, as it is to be written again. Initialise only the callback and `user`, and free `bytes` at the end. */
typedef struct {
    /* Appends a shared body to `out` and returns true, if it is intact and has at most so many references. */
    bool (*take_shared)(void *user, uint64_t id, uint64_t most_references, buffer_t *out);
    void *user;
    head_t head; /* the parts that leave their shared bodies have no id here */
    batch_t batches[HEAD_MAX_PARTS];
    buffer_t bytes;
} sparse_row_t;

/* Copies a row, given the batches of its own body. False if it cannot be split, or nothing would be gained. */
bool sparse_row_load(sparse_row_t *self, const head_t *head, const batch_t *batches);
/* Write it without its settled messages. */
void row_writer_copy_live(row_writer_t *self, const sparse_row_t *row);
void row_writer_flush(row_writer_t *self);
/* Flush, and free its memory. */
void row_writer_close(row_writer_t *self);

#endif
