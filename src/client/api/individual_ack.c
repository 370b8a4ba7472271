/* Acknowledging, releasing and rejecting one message. */
#include "client/api/individual_ack.h"

#include "base/name.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "client/api/acknowledger.h"
#include "client/api/consumer.h"
#include "client/receive/ack_request.h"
#include "client/receive/background_request.h"
#include "client/receive/live_source.h"
#include "client/receive/report.h"
#include "client/send/pending_send.h"
#include "client/util/argument.h"

#define error_not_individual()                                                                                        \
    error_set(ZJMS_ESTATE, "only a message that a ZJMS_INDIVIDUAL_ACKNOWLEDGE session received can be acknowledged, " \
                           "released or rejected individually")

static void forget_delivery(zjms_session_t *session, uint64_t tag, const delivery_source_t *source)
{
    unacked_remove(&session->receiver.unacked, tag);
    if (source->is_lost)
        session->receiver.lost_deliveries = session->receiver.unacked.lost_count > 0;
    queue_source_t *queue_source = source->queue_source;
    if (!queue_source || queue_source->source.observer || queue_source_is_unsettled(queue_source))
        return;
    /* A report is lost with its link, and this source will not be there to repeat it. */
    if (queue_source->is_network)
        queue_source_send_cancel(queue_source);
    queue_sources_sweep(&session->receiver);
}

static zjms_err_t find(zjms_session_t *session, uint64_t tag, delivery_source_t *source_p)
{
    if (session->mode != ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        return error_not_individual();
    if (!unacked_find(&session->receiver.unacked, tag, source_p))
        return error_set(ZJMS_ESTATE, "the session does not hold this delivery: it was acknowledged, released, "
                                      "rejected or recovered already");
    if (!source_p->is_lost &&
        (!source_p->queue_source || source_p->queue_source->delivery_log->forgotten != DELIVERY_LOG_CLOSED))
        return ZJMS_OK;
    forget_delivery(session, tag, source_p);
    return error_set(ZJMS_EROLLEDBACK, "the dispatcher took the message back to deliver it again");
}

static void pack_settle(buffer_t *out, const delivery_source_t *source, settle_t how)
{
    queue_source_pack_delivery(source->queue_source, source->number, out);
    pack_uint(out, how);
}

/* Record the acknowledgement in the delivery log. Returns false when the log is full. */
static bool acknowledge_in_delivery_log(const delivery_source_t *source)
{
    queue_source_t *queue_source = source->queue_source;
    delivery_log_acks_t *acks = (delivery_log_acks_t *)(void *)queue_source->extension.memory;
    rpc_channel_t *rpc = &queue_source->receiver->scope->rpc;
    if (!delivery_log_acks_add(acks, source->number))
        return false;
    if (queue_source->is_network) {
        report_single_ack(queue_source);
        return true;
    }
    /*
     * Tell the dispatcher now if it asked to be told, or if this is a closed consumer's last acknowledgement. That one
     * must take effect before a later request, such as an unsubscribe.
     */
    if (rpc->is_ready && (delivery_log_acks_take_flow_request(acks) ||
                          (!queue_source->source.observer && queue_source->unacked_count == 1))) {
        pack_settle(rpc_command(rpc, VERB_SETTLE, 2), source, SETTLE_ACKNOWLEDGE);
        frame_writer_flush(rpc->writer);
    }
    return true;
}

/* If a request was needed, `request_p` gets it, for ack_request_finish. */
static zjms_err_t begin_acknowledging(zjms_session_t *session, uint64_t tag, settle_t how, request_t **request_p)
{
    delivery_source_t source;
    zjms_err_t err = find(session, tag, &source);
    if (err != ZJMS_OK)
        return err;
    if (source.live_source) {
        live_source_acknowledge_one(source.live_source, source.retained);
    } else if (source.queue_source && (how == SETTLE_ACKNOWLEDGE_SYNCED || !acknowledge_in_delivery_log(&source))) {
        request_t *request = ack_request_new(&session->receiver, VERB_SETTLE, 2, ON_LOSS_RESEND);
        if (request)
            pack_settle(&request->fields, &source, how);
        if ((err = ack_request_send(request)) != ZJMS_OK)
            return err;
        *request_p = request;
    }
    session->receiver.has_unsynced_acks |= source.queue_source != NULL;
    forget_delivery(session, tag, &source);
    return ZJMS_OK;
}

zjms_err_t zjms_session_acknowledge_delivery(zjms_session_t *self, uint64_t tag)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    request_t *request = NULL;
    err = begin_acknowledging(self, tag, SETTLE_ACKNOWLEDGE, &request);
    if (request) {
        deadline_t deadline = session_deadline(self);
        err = ack_request_finish(request, &deadline);
    }
    return session_leave(self, err);
}

static zjms_err_t acknowledge_async(zjms_session_t *session, uint64_t tag, zjms_done_t done, void *user)
{
    zjms_err_t err = session_enter(session);
    if (err != ZJMS_OK)
        return err;
    request_t *request = NULL;
    err = pending_sends_reserve_call(&session->sender);
    if (err == ZJMS_OK)
        err = begin_acknowledging(session, tag, done ? SETTLE_ACKNOWLEDGE_SYNCED : SETTLE_ACKNOWLEDGE, &request);
    if (err == ZJMS_OK)
        pending_sends_add_call(&session->sender, (async_call_t){request, ack_request_finish, done, user});
    return session_leave(session, err);
}

zjms_err_t zjms_message_acknowledge_async(zjms_message_t *self, zjms_done_t done, void *user)
{
    zjms_session_t *session;
    zjms_err_t err = acknowledger_session_of(self, &session);
    if (err != ZJMS_OK)
        return err;
    uint64_t tag = zjms_message_delivery_tag(self);
    err = tag != 0 ? acknowledge_async(session, tag, done, user) : zjms_session_acknowledge_async(session, done, user);
    session_release(session);
    return err;
}

static zjms_err_t check_reason(const char *reason)
{
    slice_t text = slice_of(reason ? reason : "");
    if (text.size > SETTLE_REASON_MOST || !utf8_is_valid(text))
        return error_set(ZJMS_EINVAL, "a reason is at most %d bytes of UTF-8", SETTLE_REASON_MOST);
    return ZJMS_OK;
}

static void pack_failure(buffer_t *out, const char *reason, int exit_status)
{
    pack_text(out, reason ? reason : "");
    if (exit_status < 0)
        pack_nil(out);
    else
        pack_int(out, exit_status);
}

static zjms_err_t check_release_delay(int64_t delay_ms)
{
    return delay_ms == ZJMS_REDELIVERY_DELAY ? ZJMS_OK : argument_check_delay(delay_ms);
}

static zjms_err_t release(zjms_session_t *session, uint64_t tag, int64_t delay_ms, const char *reason, int exit_status)
{
    delivery_source_t source;
    zjms_err_t err = find(session, tag, &source);
    if (err != ZJMS_OK)
        return err == ZJMS_EROLLEDBACK ? ZJMS_OK : err;
    if (source.live_source) {
        live_source_release_one(source.live_source, source.retained, delay_ms);
    } else if (source.queue_source) {
        background_request_t *background = background_request_new(&session->receiver, VERB_SETTLE, 5);
        if (!background)
            return error_no_memory();
        pack_settle(&background->request.fields, &source, SETTLE_RELEASE);
        pack_int(&background->request.fields, delay_ms);
        pack_failure(&background->request.fields, reason, exit_status);
        background_request_send(background);
        session->receiver.has_unsynced_acks = true;
        source_wake(&source.queue_source->source);
    }
    forget_delivery(session, tag, &source);
    return ZJMS_OK;
}

zjms_err_t zjms_session_release_delivery(zjms_session_t *self, uint64_t tag, int64_t delay_ms)
{
    zjms_err_t err = check_release_delay(delay_ms);
    if (err == ZJMS_OK)
        err = session_enter(self);
    return err != ZJMS_OK ? err : session_leave(self, release(self, tag, delay_ms, NULL, NO_EXIT_STATUS));
}

zjms_err_t message_release_failed(zjms_message_t *self, int64_t delay_ms, const char *reason, int exit_status)
{
    zjms_session_t *session;
    zjms_err_t err = check_reason(reason);
    if (err != ZJMS_OK || (err = acknowledger_session_of(self, &session)) != ZJMS_OK)
        return err;
    if ((err = session_enter(session)) == ZJMS_OK)
        err = session_leave(session, release(session, zjms_message_delivery_tag(self), delay_ms, reason, exit_status));
    session_release(session);
    return err;
}

zjms_err_t zjms_message_release_with_reason(zjms_message_t *self, int64_t delay_ms, const char *reason)
{
    zjms_err_t err = check_release_delay(delay_ms);
    return err != ZJMS_OK ? err : message_release_failed(self, delay_ms, reason, NO_EXIT_STATUS);
}

zjms_err_t zjms_message_release(zjms_message_t *self, int64_t delay_ms)
{
    return zjms_message_release_with_reason(self, delay_ms, NULL);
}

/*
 * Send the message back as it arrived, so that the dispatcher needs no copy of it, even when another host owns the
 * queue.
 */
static void pack_message(buffer_t *out, const arrival_t *arrival)
{
    batch_t batch = {.envelope = arrival->envelope,
                     .born_ms = clock_boot_ms(),
                     .expires_ms = arrival->expires_ms,
                     .due_ms = BATCH_AT_ONCE,
                     .count = 1,
                     .messages = arrival->encoded.whole};
    batch.envelope.sequence += arrival->index;
    batch_pack(out, &batch);
}

static zjms_err_t reject(zjms_session_t *session, const arrival_t *arrival, const char *reason, int exit_status)
{
    delivery_source_t source;
    zjms_err_t err = find(session, arrival->tag, &source);
    if (err != ZJMS_OK)
        return err;
    if (!source.queue_source)
        return error_set(ZJMS_EUNSUPPORTED, "a live subscription has no dead-letter queue: acknowledge the message "
                                            "to drop it, or use a durable or shared subscription");
    scan_t terms = scan_of(buffer_slice(&source.queue_source->terms));
    if (name_is_dead_letters(scan_str(&terms)))
        return error_set(ZJMS_EUNSUPPORTED, "the message is in a dead-letter queue already");
    request_t *request = ack_request_new(&session->receiver, VERB_SETTLE, 9, ON_LOSS_RESOLVE);
    if (request) {
        pack_settle(&request->fields, &source, SETTLE_REJECT);
        pack_uint(&request->fields, rpc_oldest_request(request->rpc));
        pack_failure(&request->fields, reason, exit_status);
        pack_message(&request->fields, arrival);
        queue_source_pack_terms(source.queue_source, &request->fields);
    }
    if ((err = ack_request_send(request)) != ZJMS_OK)
        return err;
    forget_delivery(session, arrival->tag, &source);
    deadline_t deadline = session_deadline(session);
    return ack_request_finish(request, &deadline);
}

zjms_err_t message_reject_failed(zjms_message_t *self, const char *reason, int exit_status)
{
    zjms_session_t *session;
    zjms_err_t err = check_reason(reason);
    if (err != ZJMS_OK || (err = acknowledger_session_of(self, &session)) != ZJMS_OK)
        return err;
    if ((err = session_enter(session)) == ZJMS_OK)
        err = session_leave(session, reject(session, message_arrival(self), reason, exit_status));
    session_release(session);
    return err;
}

zjms_err_t zjms_message_reject(zjms_message_t *self, const char *reason)
{
    return message_reject_failed(self, reason, NO_EXIT_STATUS);
}
