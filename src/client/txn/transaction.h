/*
 * A session's open transaction. The dispatcher holds its queue messages, and the session its live publishes.
 * Call these with the mutex held.
 */
#ifndef CLIENT_TXN_TRANSACTION_H
#define CLIENT_TXN_TRANSACTION_H

#include <zjms/session.h>

#include "client/receive/receiver.h"
#include "client/send/sender.h"
#include "client/send/transaction_buffer.h"

typedef struct {
    scope_t *scope;
    session_sender_t *sender;
    session_receiver_t *receiver;
    block_t *session_life; /* a commit in flight holds a reference, as it may outlast the session's handle */

    uint64_t number; /* 0 until the dispatcher takes part in it */
    uint64_t send_count;
    bool is_rollback_only; /* the dispatcher that took part in it is gone */
    transaction_buffer_t live_buffer;
    char *id;
    uint64_t answered_commit; /* the request of the last commit that ended, which the dispatcher may forget */
    uint64_t id_number;       /* the number of the transaction that `id` names */
} transaction_t;

void transaction_init(transaction_t *transaction, session_sender_t *sender, session_receiver_t *receiver,
                      block_t *session_life);
/* Needs no mutex. */
void transaction_free(transaction_t *transaction);

/* Each of these three ends the transaction and begins the next. Only the first waits for the dispatcher. */
zjms_err_t transaction_commit(transaction_t *transaction);
zjms_err_t transaction_commit_async(transaction_t *transaction, zjms_done_t done, void *user);
void transaction_roll_back(transaction_t *transaction, int64_t delay_ms);
/* Begin the next transaction, once the work of this one has gone to a commit or an XA branch. */
void transaction_reset(transaction_t *transaction);

/* Wait for the callbacks of earlier sends. That must happen before a transaction ends. */
zjms_err_t transaction_await_callbacks(transaction_t *transaction, const deadline_t *deadline);
/* Set `id`, asking the dispatcher if it is not known yet. */
zjms_err_t transaction_fetch_id(transaction_t *transaction);
/* The link was lost, so the transaction can only roll back if the dispatcher took part in it. */
void transaction_lose_link(transaction_t *transaction);

#define error_transaction_lost() \
    error_set(ZJMS_EROLLEDBACK, "the transaction was rolled back, because the dispatcher went away while it was open")

#endif
