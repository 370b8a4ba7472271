/* Transactions. Their sends wait in memory, so a commit is one batch and a restart is a rollback. */
#ifndef QUEUE_TRANSACTION_H
#define QUEUE_TRANSACTION_H

#include "queue/connection.h"
#include "queue/span.h"

/* What is to be done, all or nothing. */
typedef struct {
    list_t pages; /* each one's `position` is the number of the queue whose room it has taken, or 0 */
    spans_t taken;
    failure_t *failure; /* why it can only roll back */
} work_t;

typedef struct {
    list_t link;
    connection_t *connection;
    uint64_t number;
    work_t work;
    char *id;              /* once it is named */
    struct branch *branch; /* for XA */
} transaction_t;

void work_add_page(engine_t *engine, work_t *self, page_t *page, queue_t *queue);
/* Keep this thread's error as the reason, unless there is one, and let go of its sends. */
void work_fail(engine_t *engine, work_t *self, zjms_err_t err);
/* The caller must have made a change in this batch, for the sends to wait on. */
void work_commit(engine_t *engine, work_t *self, const char *client_id);
void work_roll_back(engine_t *engine, work_t *self, int64_t delay_ms);
/* Free its memory, and leave what it took held. */
void work_free(engine_t *engine, work_t *self);
/* ZJMS_EROLLEDBACK, with its failure as the cause. */
zjms_err_t work_error(const work_t *self);

transaction_t *transaction_find(const connection_t *connection, uint64_t number);
transaction_t *transaction_open(connection_t *connection, uint64_t number);
void transaction_destroy(transaction_t *self);
/* Takes the page. */
zjms_err_t transaction_add(connection_t *connection, uint64_t number, page_t *page, queue_t *queue);
zjms_err_t transaction_fail(connection_t *connection, uint64_t number, zjms_err_t err);
/* Roll all of the connection's transactions back. */
void transactions_abandon(connection_t *connection);
void transactions_destroy(connection_t *connection);

handler_fn handle_commit, handle_rollback, handle_name, handle_outcome;

#endif
