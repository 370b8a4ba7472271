#include "client/receive/settle.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "client/receive/ack_request.h"
#include "client/receive/background_request.h"

void settle_release_queued(session_receiver_t *receiver, verb_t verb, uint64_t transaction, int64_t delay_ms)
{
    if (transaction == 0 && !queue_sources_are_unsettled(receiver))
        return;
    background_request_t *background = background_request_new(receiver, verb, verb == VERB_ROLLBACK ? 3 : 2);
    if (!background) {
        /* A later acknowledgement would cover these messages too, so end the sources to prevent later deliveries. */
        LIST_EACH (queue_source_t, queue_source, &receiver->queue_sources, link)
            queue_source_end(queue_source, error_no_memory());
        queue_sources_mark_settled(receiver);
        return;
    }
    buffer_t *out = &background->request.fields;
    if (verb == VERB_ROLLBACK)
        pack_uint(out, transaction ? transaction : ++receiver->scope->last_number);
    queue_sources_pack_unacked(receiver, out);
    if (delay_ms == DEFAULT_DELAY)
        pack_nil(out);
    else
        pack_int(out, delay_ms);
    queue_sources_mark_settled(receiver);
    background_request_send(background);
    session_receiver_wake(receiver);
}

void settle_acknowledge_live(session_receiver_t *receiver, unacked_owner_t owner)
{
    unacked_remove_local(&receiver->unacked);
    LIST_EACH (source_t, source, &receiver->sources, link) {
        if (live_source_of(source))
            live_source_acknowledge(live_source_of(source), owner);
    }
}

void settle_release_live(session_receiver_t *receiver, unacked_owner_t owner, int64_t delay_ms)
{
    unacked_remove_local(&receiver->unacked);
    LIST_EACH (source_t, source, &receiver->sources, link) {
        if (live_source_of(source))
            live_source_release(live_source_of(source), owner, delay_ms);
    }
}

bool settle_assign_live(session_receiver_t *receiver, unacked_owner_t owner)
{
    bool had_any = false;
    LIST_EACH (source_t, source, &receiver->sources, link)
        had_any |= live_source_of(source) && live_source_assign(live_source_of(source), owner);
    return had_any;
}

void settle_recover(session_receiver_t *receiver, int64_t delay_ms)
{
    receiver->lost_deliveries = false;
    settle_release_live(receiver, NULL, delay_ms);
    settle_release_queued(receiver, VERB_RECOVER, 0, delay_ms);
}

static bool is_reattaching(const session_receiver_t *receiver)
{
    LIST_EACH (const queue_source_t, queue_source, &receiver->queue_sources, link) {
        if (queue_source_is_unsettled(queue_source) && request_is_pending(&queue_source->attach))
            return true;
    }
    return false;
}

/* Wait until the sources have reattached, and so know which of their deliveries this dispatcher recognises. */
static zjms_err_t await_queue_sources(session_receiver_t *receiver, const deadline_t *deadline)
{
    rpc_channel_t *rpc = &receiver->scope->rpc;
    for (;;) {
        zjms_err_t err = rpc_await(rpc, deadline);
        if (err != ZJMS_OK || !is_reattaching(receiver))
            return err;
        if (!deadline_wait(deadline, rpc_socket(rpc)))
            return rpc_explain_outage(rpc);
    }
}

static zjms_err_t send_acknowledgement(session_receiver_t *receiver, const deadline_t *deadline, bool *is_lost_p)
{
    request_t request;
    queue_sources_pack_unacked(receiver,
                               request_begin(&request, &receiver->scope->rpc, VERB_ACKNOWLEDGE, 1, ON_LOSS_FAIL));
    LIST_EACH (queue_source_t, queue_source, &receiver->queue_sources, link)
        queue_source->acknowledging = queue_source->delivered;
    zjms_err_t err = request_send(&request);
    if (err == ZJMS_OK)
        err = request_await(&request, deadline);
    *is_lost_p = request.is_lost;
    bool is_refused = err != ZJMS_OK && request.frame;
    request_end(&request);
    /*
     * The dispatcher will never recognise some of the deliveries. Release them all, so that no later acknowledgement
     * names them.
     */
    if (is_refused)
        settle_recover(receiver, 0);
    if (err != ZJMS_OK)
        return err;
    LIST_EACH (queue_source_t, queue_source, &receiver->queue_sources, link)
        queue_source->settled = MAX(queue_source->settled, queue_source->acknowledging);
    queue_sources_sweep(receiver);
    return ZJMS_OK;
}

static zjms_err_t report_lost(session_receiver_t *receiver)
{
    /* Release the other deliveries too, so that the error is true of every message. */
    settle_recover(receiver, 0);
    return error_set(ZJMS_EROLLEDBACK,
                     "the link to the dispatcher ended, and it took the messages back to deliver again");
}

static zjms_err_t acknowledge_queue_sources(session_receiver_t *receiver)
{
    deadline_t deadline = scope_request_deadline(receiver->scope, receiver->guard);
    bool may_be_done = false;
    for (bool is_lost = true; is_lost; may_be_done = true) {
        zjms_err_t err = queue_sources_are_unsettled(receiver) ? await_queue_sources(receiver, &deadline) : ZJMS_OK;
        if (err == ZJMS_OK && receiver->lost_deliveries)
            err = report_lost(receiver);
        if (err != ZJMS_OK && may_be_done)
            return error_set(ZJMS_EINDOUBT, "it is unknown whether the acknowledgement was stored: %s",
                             zjms_error_detail());
        if (err != ZJMS_OK || !queue_sources_are_unsettled(receiver))
            return err;
        err = send_acknowledgement(receiver, &deadline, &is_lost);
        if (!is_lost)
            return err;
    }
    return ZJMS_OK;
}

zjms_err_t settle_acknowledge(session_receiver_t *receiver)
{
    zjms_err_t err = ZJMS_OK;
    if (receiver->lost_deliveries || queue_sources_are_unsettled(receiver))
        err = acknowledge_queue_sources(receiver);
    if (err == ZJMS_OK)
        settle_acknowledge_live(receiver, NULL);
    return err;
}

zjms_err_t settle_begin_acknowledge(session_receiver_t *receiver, request_t **request_p)
{
    if (receiver->lost_deliveries)
        return report_lost(receiver);
    if (queue_sources_are_unsettled(receiver)) {
        request_t *request = ack_request_new(receiver, VERB_ACKNOWLEDGE, 1, ON_LOSS_RESEND);
        if (request)
            queue_sources_pack_unacked(receiver, &request->fields);
        zjms_err_t err = ack_request_send(request);
        if (err != ZJMS_OK)
            return err;
        *request_p = request;
        queue_sources_mark_settled(receiver);
    }
    settle_acknowledge_live(receiver, NULL);
    return ZJMS_OK;
}

zjms_err_t settle_sync(session_receiver_t *receiver, const deadline_t *deadline)
{
    if (!receiver->has_unsynced_acks)
        return ZJMS_OK;
    request_t *request = ack_request_new(receiver, VERB_SYNC, 1, ON_LOSS_RESEND);
    if (request)
        pack_uint(&request->fields, SYNC_SETTLEMENTS);
    receiver->has_unsynced_acks = false;
    receiver->pending_syncs++;
    zjms_err_t err = ack_request_send(request);
    if (err == ZJMS_OK)
        err = ack_request_finish(request, deadline);
    receiver->pending_syncs--;
    receiver->has_unsynced_acks |= err != ZJMS_OK;
    if (err == ZJMS_OK && receiver->has_lost_acks) {
        receiver->has_lost_acks = false;
        return error_set(ZJMS_EINDOUBT, "the link to the dispatcher broke, so messages that were acknowledged just "
                                        "before that may come again");
    }
    return err;
}
