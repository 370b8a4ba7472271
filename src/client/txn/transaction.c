#include "client/txn/transaction.h"

#include <stdlib.h>

#include "base/pack.h"
#include "client/receive/background_request.h"
#include "client/receive/settle.h"
#include "client/send/confirm.h"
#include "client/send/pending_send.h"
#include "client/util/argument.h"

/*
 * A commit on its way. If its caller gives up it stays, so that live subscribers and live consumers still follow the
 * dispatcher's decision when that comes.
 */
typedef struct {
    request_t request;
    zjms_session_t *session;
    transaction_buffer_t live_buffer;
    uint64_t send_count;
} commit_t;

void transaction_reset(zjms_session_t *session)
{
    transaction_t *self = &session->transaction;
    self->number = self->send_count = 0;
    self->is_rollback_only = false;
    transaction_buffer_discard(&self->live_buffer);
}

void transaction_roll_back(zjms_session_t *session, int64_t delay_ms)
{
    settle_release_live(session, NULL, delay_ms);
    settle_release_queued(session, VERB_ROLLBACK, session->transaction.number, delay_ms);
    transaction_reset(session);
}

void transaction_lose_link(zjms_session_t *session)
{
    if (session_is_in_transaction(session) &&
        (session->transaction.number != 0 || queue_sources_are_unsettled(session)))
        session->transaction.is_rollback_only = true;
}

zjms_err_t transaction_await_callbacks(zjms_session_t *session, const deadline_t *deadline)
{
    if (worker_is_caller(&session->pending_sends.worker))
        return error_set(ZJMS_ESTATE, "a send callback cannot end its own session's transaction");
    pending_sends_drain(session, deadline);
    return ZJMS_OK;
}

static zjms_err_t check_local(const zjms_session_t *self)
{
    if (self->xa)
        return error_set(ZJMS_ETXINPROGRESS, "an XA session's transactions are decided by its transaction manager");
    if (self->mode != ZJMS_SESSION_TRANSACTED)
        return error_set(ZJMS_ESTATE, "the session is not transacted: open it with ZJMS_SESSION_TRANSACTED");
    return ZJMS_OK;
}

/* Do the library's own part of the decision. */
static void conclude(commit_t *self, bool is_committed, const deadline_t *deadline)
{
    zjms_session_t *session = self->session;
    if (is_committed) {
        settle_acknowledge_live(session, self);
        *(transaction_buffer_is_empty(&self->live_buffer) ? &session->confirms.accepted
                                                          : &session->confirms.published) += self->send_count;
        zjms_err_t err = transaction_buffer_publish(&self->live_buffer, deadline);
        if (err != ZJMS_OK)
            confirms_report_error(session, err);
    } else {
        settle_release_live(session, self, DEFAULT_DELAY);
        transaction_buffer_discard(&self->live_buffer);
    }
    request_end(&self->request);
    session_release(session);
    free(self);
}

static void on_late_answer(request_t *request)
{
    conclude(CONTAINER_OF(request, commit_t, request), request->err == ZJMS_OK, NULL);
}

static zjms_err_t send_commit(commit_t *self)
{
    zjms_session_t *session = self->session;
    zjms_connection_t *connection = session->connection;
    uint64_t floor = rpc_oldest_request(&connection->rpc);
    if (session->transaction.number == 0)
        session->transaction.number = ++connection->last_number;
    buffer_t *out = request_begin(&self->request, &connection->rpc, VERB_COMMIT, 3, ON_LOSS_RESOLVE);
    pack_uint(out, floor);
    pack_uint(out, session->transaction.number);
    queue_sources_pack_unacked(session, out);
    return request_send(&self->request);
}

/* Send the commit if the dispatcher has a part in it. A failure rolls back, and leaves `*self_p` NULL. */
static zjms_err_t begin_commit(zjms_session_t *session, commit_t **self_p)
{
    transaction_t *transaction = &session->transaction;
    if (transaction->is_rollback_only) {
        transaction_roll_back(session, DEFAULT_DELAY);
        return error_transaction_lost();
    }
    bool needs_dispatcher = transaction->number != 0 || queue_sources_are_unsettled(session);
    commit_t *self = calloc(1, sizeof *self);
    if (self)
        self->session = session_retain(session);
    if (!self || (needs_dispatcher && send_commit(self) != ZJMS_OK)) {
        if (self)
            conclude(self, false, NULL);
        transaction_roll_back(session, DEFAULT_DELAY);
        return error_set(ZJMS_EROLLEDBACK, "the transaction was rolled back, because memory ran out");
    }
    /* From here on the next transaction is open, and nothing that befalls this one can touch it. */
    self->send_count = transaction->send_count;
    transaction_buffer_move(&self->live_buffer, &transaction->live_buffer);
    settle_assign_live(session, self);
    queue_sources_mark_settled(session);
    transaction_reset(session);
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

static zjms_err_t commit(zjms_session_t *session)
{
    deadline_t deadline = session_deadline(session);
    zjms_err_t err = check_local(session);
    if (err == ZJMS_OK)
        err = transaction_await_callbacks(session, &deadline);
    if (err != ZJMS_OK)
        return err;
    commit_t *self = NULL;
    err = begin_commit(session, &self);
    if (self)
        return finish_commit(&self->request, &deadline);
    background_requests_await(session, &deadline);
    return err;
}

zjms_err_t zjms_session_commit_async(zjms_session_t *self, zjms_done_t done, void *user)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    commit_t *begun = NULL;
    err = check_local(self);
    if (err == ZJMS_OK)
        err = pending_sends_reserve_call(self);
    if (err == ZJMS_OK)
        err = begin_commit(self, &begun);
    if (begun)
        pending_sends_add_call(self, (async_call_t){&begun->request, finish_commit, done, user});
    return session_leave(self, err);
}

zjms_err_t zjms_session_commit(zjms_session_t *self)
{
    zjms_err_t err = session_enter(self);
    return err != ZJMS_OK ? err : session_leave(self, commit(self));
}

static zjms_err_t roll_back(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    deadline_t deadline = session_deadline(self);
    err = check_local(self);
    if (err == ZJMS_OK)
        err = transaction_await_callbacks(self, &deadline);
    if (err == ZJMS_OK) {
        transaction_roll_back(self, delay_ms);
        background_requests_await(self, &deadline);
    }
    return session_leave(self, err);
}

zjms_err_t zjms_session_rollback(zjms_session_t *self)
{
    return roll_back(self, DEFAULT_DELAY);
}

zjms_err_t zjms_session_rollback_after(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = argument_check_delay(delay_ms);
    return err != ZJMS_OK ? err : roll_back(self, delay_ms);
}

static zjms_err_t name_transaction(zjms_session_t *session)
{
    transaction_t *self = &session->transaction;
    zjms_connection_t *connection = session->connection;
    zjms_err_t err = check_local(session);
    if (err != ZJMS_OK || (self->number != 0 && self->id_number == self->number))
        return err;
    err = rpc_connect(&connection->rpc, &session->guard);
    if (err != ZJMS_OK)
        return err;
    if (self->number == 0)
        self->number = ++connection->last_number;
    uint64_t number = self->number;
    request_t request;
    pack_uint(request_begin(&request, &connection->rpc, VERB_NAME, 1, ON_LOSS_RESEND), number);
    err = request_ask(&request, &session->guard);
    slice_t id = err == ZJMS_OK ? scan_str(&request.results) : (slice_t){0};
    if (err == ZJMS_OK)
        err = request_check_results(&request);
    if (err == ZJMS_OK) {
        free(self->id);
        self->id = strndup(id.data ? id.data : "", id.size);
        self->id_number = self->id ? number : 0;
        err = self->id ? ZJMS_OK : error_no_memory();
    }
    request_end(&request);
    return err;
}

zjms_err_t zjms_session_transaction_id(zjms_session_t *self, const char **transaction_id_p)
{
    if (!transaction_id_p)
        return argument_missing("the place for the result");
    *transaction_id_p = NULL;
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    err = name_transaction(self);
    if (err == ZJMS_OK)
        *transaction_id_p = self->transaction.id;
    return session_leave(self, err);
}
