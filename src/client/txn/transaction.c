#include "client/txn/transaction.h"

#include <stdlib.h>

#include "base/pack.h"
#include "client/receive/background_request.h"
#include "client/receive/settle.h"
#include "client/send/confirm.h"
#include "client/send/pending_send.h"

/*
 * A commit in flight. It stays even if its caller stops waiting, so that the transaction's live messages still follow
 * the dispatcher's decision when that arrives.
 */
typedef struct {
    request_t request;
    transaction_t *transaction;
    transaction_buffer_t live_buffer;
    uint64_t send_count;
} commit_t;

void transaction_init(transaction_t *transaction, session_sender_t *sender, session_receiver_t *receiver,
                      block_t *session_life)
{
    *transaction =
        (transaction_t){.scope = sender->scope, .sender = sender, .receiver = receiver, .session_life = session_life};
}

void transaction_free(transaction_t *transaction)
{
    free(transaction->id);
}

void transaction_reset(transaction_t *transaction)
{
    transaction->number = transaction->send_count = 0;
    transaction->is_rollback_only = false;
    transaction_buffer_discard(&transaction->live_buffer);
}

void transaction_roll_back(transaction_t *transaction, int64_t delay_ms)
{
    settle_release_live(transaction->receiver, NULL, delay_ms);
    settle_release_queued(transaction->receiver, VERB_ROLLBACK, transaction->number, delay_ms);
    transaction_reset(transaction);
}

void transaction_lose_link(transaction_t *transaction)
{
    if (transaction->number != 0 || queue_sources_are_unsettled(transaction->receiver))
        transaction->is_rollback_only = true;
}

zjms_err_t transaction_await_callbacks(transaction_t *transaction, const deadline_t *deadline)
{
    if (worker_is_caller(&transaction->sender->pending_sends.worker))
        return error_set(ZJMS_ESTATE, "a send callback cannot end its own session's transaction");
    pending_sends_drain(transaction->sender, deadline);
    return ZJMS_OK;
}

/* Apply the outcome to the live messages that the transaction sent and received, and free the commit. */
static void conclude(commit_t *self, bool is_committed, const deadline_t *deadline)
{
    transaction_t *transaction = self->transaction;
    if (is_committed) {
        settle_acknowledge_live(transaction->receiver, self);
        *(transaction_buffer_is_empty(&self->live_buffer) ? &transaction->sender->confirms.accepted
                                                          : &transaction->sender->confirms.published) +=
            self->send_count;
        zjms_err_t err = transaction_buffer_publish(&self->live_buffer, deadline);
        if (err != ZJMS_OK)
            confirms_report_error(transaction->sender, err);
    } else {
        settle_release_live(transaction->receiver, self, DEFAULT_DELAY);
        transaction_buffer_discard(&self->live_buffer);
    }
    if (self->request.rpc)
        transaction->answered_commit = self->request.number;
    request_end(&self->request);
    block_release(transaction->session_life);
    free(self);
}

static void on_late_answer(request_t *request)
{
    conclude(CONTAINER_OF(request, commit_t, request), request->err == ZJMS_OK, NULL);
}

static zjms_err_t send_commit(commit_t *self)
{
    transaction_t *transaction = self->transaction;
    scope_t *scope = transaction->scope;
    uint64_t floor = rpc_oldest_request(&scope->rpc);
    if (transaction->number == 0)
        transaction->number = ++scope->last_number;
    buffer_t *out = request_begin(&self->request, &scope->rpc, VERB_COMMIT, 4, ON_LOSS_RESOLVE);
    pack_uint(out, floor);
    pack_uint(out, transaction->number);
    queue_sources_pack_unacked(transaction->receiver, out);
    pack_uint(out, transaction->answered_commit);
    return request_send(&self->request);
}

/* Send the commit if the dispatcher takes part in the transaction. A failure rolls back and leaves `*self_p` NULL. */
static zjms_err_t begin_commit(transaction_t *transaction, commit_t **self_p)
{
    if (transaction->is_rollback_only) {
        transaction_roll_back(transaction, DEFAULT_DELAY);
        return error_transaction_lost();
    }
    bool needs_dispatcher = transaction->number != 0 || queue_sources_are_unsettled(transaction->receiver);
    commit_t *self = calloc(1, sizeof *self);
    if (self) {
        self->transaction = transaction;
        block_retain(transaction->session_life);
    }
    if (!self || (needs_dispatcher && send_commit(self) != ZJMS_OK)) {
        if (self)
            conclude(self, false, NULL);
        transaction_roll_back(transaction, DEFAULT_DELAY);
        return error_set(ZJMS_EROLLEDBACK, "the transaction was rolled back, because memory ran out");
    }
    /* From here on the next transaction is open, and the outcome of this one cannot affect it. */
    self->send_count = transaction->send_count;
    transaction_buffer_move(&self->live_buffer, &transaction->live_buffer);
    settle_assign_live(transaction->receiver, self);
    queue_sources_mark_settled(transaction->receiver);
    transaction_reset(transaction);
    *self_p = self;
    return ZJMS_OK;
}

static zjms_err_t finish_commit(request_t *request, const deadline_t *deadline)
{
    commit_t *self = CONTAINER_OF(request, commit_t, request);
    zjms_err_t err = request->rpc ? request_await(request, deadline) : ZJMS_OK;
    if (request_is_pending(&self->request)) {
        self->request.on_answer = on_late_answer;
        return err;
    }
    conclude(self, err == ZJMS_OK, deadline);
    if (err == ZJMS_OK || err == ZJMS_EINDOUBT || err == ZJMS_EROLLEDBACK)
        return err;
    return error_set(ZJMS_EROLLEDBACK, "the transaction was rolled back: %s", zjms_error_detail());
}

zjms_err_t transaction_commit(transaction_t *transaction)
{
    deadline_t deadline = scope_request_deadline(transaction->scope, transaction->sender->guard);
    zjms_err_t err = transaction_await_callbacks(transaction, &deadline);
    if (err != ZJMS_OK)
        return err;
    commit_t *self = NULL;
    err = begin_commit(transaction, &self);
    if (self)
        return finish_commit(&self->request, &deadline);
    background_requests_await(transaction->receiver, &deadline);
    return err;
}

zjms_err_t transaction_commit_async(transaction_t *transaction, zjms_done_t done, void *user)
{
    commit_t *begun = NULL;
    zjms_err_t err = pending_sends_reserve_call(transaction->sender);
    if (err == ZJMS_OK)
        err = begin_commit(transaction, &begun);
    if (begun)
        pending_sends_add_call(transaction->sender, (async_call_t){&begun->request, finish_commit, done, user});
    return err;
}

zjms_err_t transaction_fetch_id(transaction_t *transaction)
{
    scope_t *scope = transaction->scope;
    if (transaction->number != 0 && transaction->id_number == transaction->number)
        return ZJMS_OK;
    zjms_err_t err = rpc_connect(&scope->rpc, transaction->sender->guard);
    if (err != ZJMS_OK)
        return err;
    if (transaction->number == 0)
        transaction->number = ++scope->last_number;
    uint64_t number = transaction->number;
    request_t request;
    pack_uint(request_begin(&request, &scope->rpc, VERB_NAME, 1, ON_LOSS_RESEND), number);
    err = request_ask(&request, transaction->sender->guard);
    slice_t id = err == ZJMS_OK ? scan_str(&request.results) : (slice_t){0};
    if (err == ZJMS_OK)
        err = request_check_results(&request);
    if (err == ZJMS_OK) {
        free(transaction->id);
        transaction->id = strndup(id.data ? id.data : "", id.size);
        transaction->id_number = transaction->id ? number : 0;
        err = transaction->id ? ZJMS_OK : error_no_memory();
    }
    request_end(&request);
    return err;
}
