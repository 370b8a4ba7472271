#include "client/receive/settle.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "client/api/consumer.h"
#include "client/receive/ack_request.h"
#include "client/receive/background_request.h"
#include "client/send/pending_send.h"
#include "client/util/argument.h"

void settle_release_queued(zjms_session_t *session, verb_t verb, uint64_t transaction, int64_t delay_ms)
{
    if (transaction == 0 && !queue_sources_are_unsettled(session))
        return;
    background_request_t *background = background_request_new(session, verb, verb == VERB_ROLLBACK ? 3 : 2);
    if (!background) {
        /* They must not be acknowledged along with later messages, so there can be no later ones. */
        LIST_EACH (queue_source_t, queue_source, &session->queue_sources, link)
            queue_source_end(queue_source, error_no_memory());
        queue_sources_mark_settled(session);
        return;
    }
    buffer_t *out = &background->request.fields;
    if (verb == VERB_ROLLBACK)
        pack_uint(out, transaction ? transaction : ++session->connection->last_number);
    queue_sources_pack_unacked(session, out);
    if (delay_ms == DEFAULT_DELAY)
        pack_nil(out);
    else
        pack_int(out, delay_ms);
    queue_sources_mark_settled(session);
    background_request_send(background);
    session_wake_consumers(session);
}

void settle_acknowledge_live(zjms_session_t *session, unacked_owner_t owner)
{
    unacked_remove_local(&session->unacked);
    LIST_EACH (zjms_consumer_t, consumer, &session->consumers, link) {
        if (consumer->live_source)
            live_source_acknowledge(consumer->live_source, owner);
    }
}

void settle_release_live(zjms_session_t *session, unacked_owner_t owner, int64_t delay_ms)
{
    unacked_remove_local(&session->unacked);
    LIST_EACH (zjms_consumer_t, consumer, &session->consumers, link) {
        if (consumer->live_source)
            live_source_release(consumer->live_source, owner, delay_ms);
    }
}

bool settle_assign_live(zjms_session_t *session, unacked_owner_t owner)
{
    bool had_any = false;
    LIST_EACH (zjms_consumer_t, consumer, &session->consumers, link)
        had_any |= consumer->live_source && live_source_assign(consumer->live_source, owner);
    return had_any;
}

void settle_recover(zjms_session_t *session, int64_t delay_ms)
{
    session->lost_deliveries = false;
    settle_release_live(session, NULL, delay_ms);
    settle_release_queued(session, VERB_RECOVER, 0, delay_ms);
}

static zjms_err_t recover(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    if (self->mode == ZJMS_SESSION_TRANSACTED)
        return session_leave(self, error_set(ZJMS_ESTATE, "a transacted session cannot recover: roll back instead"));
    settle_recover(self, delay_ms);
    deadline_t deadline = session_deadline(self);
    background_requests_await(self, &deadline);
    return session_leave(self, ZJMS_OK);
}

zjms_err_t zjms_session_recover(zjms_session_t *self)
{
    return recover(self, DEFAULT_DELAY);
}

zjms_err_t session_recover_by_default_after(zjms_session_t *self, int64_t delay_ms)
{
    return recover(self, -delay_ms);
}

zjms_err_t zjms_session_recover_after(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = argument_check_delay(delay_ms);
    return err != ZJMS_OK ? err : recover(self, delay_ms);
}

static bool is_reattaching(const zjms_session_t *session)
{
    LIST_EACH (const queue_source_t, queue_source, &session->queue_sources, link) {
        if (queue_source_is_unsettled(queue_source) && request_is_pending(&queue_source->attach))
            return true;
    }
    return false;
}

/* Wait until it is known which of the session's deliveries the present dispatcher recognises. */
static zjms_err_t await_queue_sources(zjms_session_t *session, const deadline_t *deadline)
{
    rpc_channel_t *rpc = &session->connection->rpc;
    for (;;) {
        zjms_err_t err = rpc_await(rpc, deadline);
        if (err != ZJMS_OK || !is_reattaching(session))
            return err;
        if (!deadline_wait(deadline, rpc_socket(rpc)))
            return rpc_explain_outage(rpc);
    }
}

static zjms_err_t send_acknowledgement(zjms_session_t *session, const deadline_t *deadline, bool *is_lost_p)
{
    request_t request;
    queue_sources_pack_unacked(session,
                               request_begin(&request, &session->connection->rpc, VERB_ACKNOWLEDGE, 1, ON_LOSS_FAIL));
    LIST_EACH (queue_source_t, queue_source, &session->queue_sources, link)
        queue_source->acknowledging = queue_source->delivered;
    zjms_err_t err = request_send(&request);
    if (err == ZJMS_OK)
        err = request_await(&request, deadline);
    *is_lost_p = request.is_lost;
    bool is_refused = err != ZJMS_OK && request.frame;
    request_end(&request);
    /* It does not know some of the deliveries, and never will, so no later acknowledgement may name them. */
    if (is_refused)
        settle_recover(session, 0);
    if (err != ZJMS_OK)
        return err;
    LIST_EACH (queue_source_t, queue_source, &session->queue_sources, link)
        queue_source->settled = MAX(queue_source->settled, queue_source->acknowledging);
    queue_sources_sweep(session);
    return ZJMS_OK;
}

static zjms_err_t report_lost(zjms_session_t *session)
{
    /* The rest go back too, so that "not done" is true of them all. */
    settle_recover(session, 0);
    return error_set(ZJMS_EROLLEDBACK, "the dispatcher restarted and took the messages back to deliver again");
}

static zjms_err_t acknowledge_queue_sources(zjms_session_t *session)
{
    deadline_t deadline = session_deadline(session);
    bool may_be_done = false;
    for (bool is_lost = true; is_lost; may_be_done = true) {
        zjms_err_t err = queue_sources_are_unsettled(session) ? await_queue_sources(session, &deadline) : ZJMS_OK;
        if (err == ZJMS_OK && session->lost_deliveries)
            err = report_lost(session);
        if (err != ZJMS_OK && may_be_done)
            return error_set(ZJMS_EINDOUBT, "it is unknown whether the acknowledgement was stored: %s",
                             zjms_error_detail());
        if (err != ZJMS_OK || !queue_sources_are_unsettled(session))
            return err;
        err = send_acknowledgement(session, &deadline, &is_lost);
        if (!is_lost)
            return err;
    }
    return ZJMS_OK;
}

zjms_err_t zjms_session_acknowledge(zjms_session_t *self)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    if (!session_acknowledges_manually(self))
        return session_leave(self, ZJMS_OK);
    if (self->lost_deliveries || queue_sources_are_unsettled(self))
        err = acknowledge_queue_sources(self);
    if (err == ZJMS_OK)
        settle_acknowledge_live(self, NULL);
    return session_leave(self, err);
}

/* `request_p` gets the settlement to wait for, if one was needed. */
static zjms_err_t begin_acknowledging(zjms_session_t *session, request_t **request_p)
{
    if (session->lost_deliveries)
        return report_lost(session);
    if (queue_sources_are_unsettled(session)) {
        request_t *request = ack_request_new(session, VERB_ACKNOWLEDGE, 1, ON_LOSS_RESEND);
        if (request)
            queue_sources_pack_unacked(session, &request->fields);
        zjms_err_t err = ack_request_send(request);
        if (err != ZJMS_OK)
            return err;
        *request_p = request;
        queue_sources_mark_settled(session);
    }
    settle_acknowledge_live(session, NULL);
    return ZJMS_OK;
}

zjms_err_t zjms_session_acknowledge_async(zjms_session_t *self, zjms_done_t done, void *user)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    request_t *request = NULL;
    err = pending_sends_reserve_call(self);
    if (err == ZJMS_OK && session_acknowledges_manually(self))
        err = begin_acknowledging(self, &request);
    if (err == ZJMS_OK)
        pending_sends_add_call(self, (async_call_t){request, ack_request_finish, done, user});
    return session_leave(self, err);
}

zjms_err_t settle_sync(zjms_session_t *session, const deadline_t *deadline)
{
    if (!session->has_unsynced_acks)
        return ZJMS_OK;
    request_t *request = ack_request_new(session, VERB_SYNC, 0, ON_LOSS_RESEND);
    session->has_unsynced_acks = false;
    zjms_err_t err = ack_request_send(request);
    if (err == ZJMS_OK)
        err = ack_request_finish(request, deadline);
    session->has_unsynced_acks |= err != ZJMS_OK;
    return err;
}
