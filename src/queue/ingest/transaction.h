/*
 * Handles transactions. A small one's sends wait in memory, and a larger one's in a staging area. Either way a single
 * write batch commits it, and a restart before that rolls it back.
 */
#ifndef QUEUE_INGEST_TRANSACTION_H
#define QUEUE_INGEST_TRANSACTION_H

#include "queue/delivery/connection.h"
#include "queue/delivery/delivery_range.h"
#include "queue/ingest/staging.h"

/* This is a unit of work: sends and acknowledgements that take effect together or not at all. */
typedef struct {
    list_t pages;
    uint64_t memory;     /* This is the memory of the pages. */
    uint64_t key_growth; /* Its sends may add this much to the memory of keys. */
    staging_t *staging;  /* Once this is set, it has all the sends. */
    delivery_ranges_t unacked;
    failure_t *failure; /* If this is set, the work can only roll back, and this says why. */
} work_t;

typedef struct {
    list_t link;
    connection_t *connection;
    uint64_t number;
    work_t work;
    char *id;              /* This is set by VERB_NAME. */
    struct branch *branch; /* This is set for XA, and then the branch's work has the sends. */
} engine_transaction_t;

void work_add_page(engine_t *engine, work_t *self, page_t *page, queue_t *queue);
/* Put all the work's sends in the store, where a restart can find them. */
void work_store(engine_t *engine, work_t *self, const char *client_id);
uint64_t work_count_sends(const work_t *self);
/* Fail the work and discard its sends. This thread's error becomes the reason, unless there is one already. */
void work_fail(engine_t *engine, work_t *self, zjms_err_t err);
/*
 * Commit the work. The caller must have made a change in this write batch, so that the sends have a sync to wait for.
 * Pass the result to staging_confirm.
 */
staging_t *work_commit(engine_t *engine, work_t *self, const char *client_id);
void work_roll_back(engine_t *engine, work_t *self, int64_t delay_ms);
/* Free the work's memory. The messages that it received stay held, and the engine keeps its staging area. */
void work_free(engine_t *engine, work_t *self);
/* Return the error for work that has failed, with its reason as the detail. */
zjms_err_t work_error(const work_t *self);

engine_transaction_t *transaction_find(const connection_t *connection, uint64_t number);
engine_transaction_t *transaction_open(connection_t *connection, uint64_t number);
void transaction_destroy(engine_transaction_t *self);
/* Return the work that takes the sends which name this transaction, and open it if need be. */
work_t *transaction_work(connection_t *connection, uint64_t number);
/* This takes ownership of the page. */
zjms_err_t transaction_add(connection_t *connection, uint64_t number, page_t *page, queue_t *queue);
zjms_err_t transaction_fail(connection_t *connection, uint64_t number, zjms_err_t err);
/* Roll all of the connection's transactions back. */
void transactions_abandon(connection_t *connection);
void transactions_destroy(connection_t *connection);

handler_fn handle_commit, handle_rollback, handle_name, handle_outcome;

#endif
