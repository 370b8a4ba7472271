/*
 * Transactions. A small one's sends wait in memory and a larger one's in a spool. Either way one batch commits it, and
 * a restart before that is a rollback.
 */
#ifndef QUEUE_INGEST_TRANSACTION_H
#define QUEUE_INGEST_TRANSACTION_H

#include "queue/delivery/connection.h"
#include "queue/delivery/delivery_range.h"
#include "queue/ingest/staging.h"

/* What is to be done, all or nothing. */
typedef struct {
    list_t pages;
    uint64_t memory;    /* of the pages */
    staging_t *staging; /* once there is one, it has all the sends */
    delivery_ranges_t unacked;
    failure_t *failure; /* why it can only roll back */
} work_t;

typedef struct {
    list_t link;
    connection_t *connection;
    uint64_t number;
    work_t work;
    char *id;              /* once it is named */
    struct branch *branch; /* for XA; the branch's work has the sends */
} engine_transaction_t;

void work_add_page(engine_t *engine, work_t *self, page_t *page, queue_t *queue);
/* Put all of its sends in the store, where a restart can find them. */
void work_store(engine_t *engine, work_t *self, const char *client_id);
uint64_t work_count_sends(const work_t *self);
/* Keep this thread's error as the reason, unless there is one, and let go of its sends. */
void work_fail(engine_t *engine, work_t *self, zjms_err_t err);
/* The caller must have made a change in this batch, for the sends to wait on. The result is for staging_confirm. */
staging_t *work_commit(engine_t *engine, work_t *self, const char *client_id);
void work_roll_back(engine_t *engine, work_t *self, int64_t delay_ms);
/* Free its memory. What it took stays held, and its spool stays with the engine. */
void work_free(engine_t *engine, work_t *self);
/* ZJMS_EROLLEDBACK, with its failure as the cause. */
zjms_err_t work_error(const work_t *self);

engine_transaction_t *transaction_find(const connection_t *connection, uint64_t number);
engine_transaction_t *transaction_open(connection_t *connection, uint64_t number);
void transaction_destroy(engine_transaction_t *self);
/* Takes the page. */
zjms_err_t transaction_add(connection_t *connection, uint64_t number, page_t *page, queue_t *queue);
zjms_err_t transaction_fail(connection_t *connection, uint64_t number, zjms_err_t err);
/* Roll all of the connection's transactions back. */
void transactions_abandon(connection_t *connection);
void transactions_destroy(connection_t *connection);

handler_fn handle_commit, handle_rollback, handle_name, handle_outcome;

#endif
