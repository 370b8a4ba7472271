#include "client/receive/queue_source.h"

#include <czmq.h>

#include "base/name.h"
#include "base/pack.h"
#include "client/receive/background_request.h"
#include "client/receive/report.h"
#include "client/rpc/cluster.h"
#include "registry/delivery_log_file.h"

queue_source_t *queue_sources_find(receivers_t *receivers, uint64_t number)
{
    return zhashx_lookup(receivers->queue_sources, &number);
}

static void unmap_delivery_log(queue_source_t *self)
{
    report_end(self);
    delivery_log_file_extend(self->receiver->scope->home, self->delivery_log_name, 0, false, &self->extension);
    delivery_log_file_unmap(&self->delivery_log);
    free(self->delivery_log_name);
    self->delivery_log_name = NULL;
}

static void queue_source_free(queue_source_t *self)
{
    zhashx_delete(self->receiver->all->queue_sources, &self->number);
    list_remove(&self->link);
    list_remove(&self->source.link);
    queue_source_drop_buffered(self);
    request_end(&self->attach);
    request_end(&self->pull);
    unmap_delivery_log(self);
    buffer_free(&self->terms);
    free(self);
}

void queue_source_end(queue_source_t *self, zjms_err_t err)
{
    if (!self->source.end)
        error_save(&self->end_reason, err);
    self->source.end = &self->end_reason;
    queue_source_drop_buffered(self);
    if (self->source.observer)
        self->source.observer->on_end(self->source.observer, err);
    source_wake(&self->source);
}

/* Forget the deliveries so far, because this dispatcher does not know them and will deliver them again. */
static void forget_deliveries(queue_source_t *self)
{
    if (session_receiver_acknowledges_manually(self->receiver) && queue_source_is_unsettled(self))
        self->receiver->lost_deliveries = true;
    if (self->unacked_count > 0)
        unacked_detach(&self->receiver->unacked, self, NULL);
    self->unacked_count = self->delivered = self->settled = self->acknowledging = 0;
}

static zjms_err_t map_delivery_log(queue_source_t *self)
{
    slice_t name = scan_str(&self->attach.results);
    bool is_resumed = scan_bool(&self->attach.results);
    zjms_err_t err = request_check_results(&self->attach);
    if (err != ZJMS_OK || (is_resumed && self->delivery_log))
        return err;
    const scope_t *scope = self->receiver->scope;
    forget_deliveries(self);
    unmap_delivery_log(self);
    self->delivery_log_name = strndup(name.data ? name.data : "", name.size);
    if (!self->delivery_log_name)
        return error_no_memory();
    return scope->transport->map_delivery_log(scope, self->delivery_log_name,
                                              self->mode == CONSUME_INDIVIDUAL ? sizeof(delivery_log_acks_t) : 0,
                                              &self->delivery_log, &self->extension);
}

static void on_attached(request_t *attach)
{
    queue_source_t *self = CONTAINER_OF(attach, queue_source_t, attach);
    zjms_err_t err = attach->is_lost ? ZJMS_OK : request_error(attach);
    if (err == ZJMS_OK && !attach->is_lost)
        err = map_delivery_log(self);
    if (err != ZJMS_OK) {
        forget_deliveries(self);
        queue_source_end(self, err);
    } else if (!attach->is_lost) {
        self->is_attached = true;
        /* Attaching again after a restart must not undo changes that others have made to the subscription. */
        self->intent = self->is_durable ? INTENT_RESUME : INTENT_REPLACE;
        atomic_store(&self->delivery_log->waiting, self->source.is_waiting);
        self->report.is_waiting = false;
        if (self->is_network && self->source.is_waiting)
            report_waiting(self);
    }
    request_end(attach);
    condition_signal(&self->receiver->guard->changed);
    source_wake(&self->source);
}

void queue_source_pack_terms(const queue_source_t *self, buffer_t *out)
{
    buffer_append(out, self->terms.data, self->terms.size);
    if (self->is_stored) {
        pack_uint(out, self->intent);
        pack_int(out, cluster_wait_ms(self->receiver->scope));
    }
}

static void attach(queue_source_t *self)
{
    buffer_t *out = request_begin(&self->attach, &self->receiver->scope->rpc, VERB_CONSUME, 5, ON_LOSS_FAIL);
    pack_uint(out, self->number);
    pack_uint(out, self->mode);
    queue_source_pack_terms(self, out);
    self->attach.on_answer = on_attached;
    if (request_send(&self->attach) != ZJMS_OK)
        request_fail(&self->attach, ZJMS_ENOMEM, "out of memory");
}

static void pack_terms(queue_source_t *self, slice_t destination, criteria_t criteria)
{
    buffer_t *out = &self->terms;
    pack_str(out, destination);
    pack_text(out, criteria.selector);
    if (!criteria.is_stored) {
        pack_nil(out);
        return;
    }
    self->is_stored = true;
    self->is_durable = criteria.kind != SUBSCRIPTION_SHARED;
    self->intent = criteria.intent;
    pack_array(out, 5);
    pack_text(out, criteria.name);
    pack_uint(out, criteria.kind);
    pack_bool(out, criteria.no_local);
}

static consume_mode_t consume_mode_of(zjms_session_mode_t mode)
{
    return mode == ZJMS_SESSION_TRANSACTED       ? CONSUME_TRANSACTED
           : mode == ZJMS_CLIENT_ACKNOWLEDGE     ? CONSUME_CLIENT
           : mode == ZJMS_INDIVIDUAL_ACKNOWLEDGE ? CONSUME_INDIVIDUAL
                                                 : CONSUME_AUTO;
}

static zjms_err_t await_attachment(queue_source_t *self)
{
    rpc_channel_t *rpc = &self->receiver->scope->rpc;
    deadline_t deadline = scope_request_deadline(self->receiver->scope, self->receiver->guard);
    if (self->is_stored)
        deadline = cluster_extend_deadline(self->receiver->scope, deadline);
    while (!self->is_attached && !self->source.end && !deadline_is_cancelled(&deadline) &&
           deadline_wait(&deadline, rpc_socket(rpc)))
        ;
    if (deadline_is_cancelled(&deadline))
        return error_closed_while_waiting();
    if (self->source.end)
        return error_restore(self->source.end);
    return self->is_attached ? ZJMS_OK : rpc_explain_outage(rpc);
}

zjms_err_t queue_source_new(session_receiver_t *receiver, source_observer_t *observer, slice_t destination,
                            criteria_t criteria, source_t **source_p)
{
    scope_t *scope = receiver->scope;
    zjms_err_t err = rpc_connect(&scope->rpc, receiver->guard);
    if (err != ZJMS_OK)
        return err;
    queue_source_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->receiver = receiver;
    source_init(&self->source, &queue_source_ops, receiver, observer);
    self->number = ++scope->last_number;
    self->is_network = scope_is_network(scope);
    self->mode = consume_mode_of(receiver->mode);
    list_init(&self->buffered);
    list_append(&receiver->queue_sources, &self->link);
    zhashx_insert(receiver->all->queue_sources, &self->number, self);
    pack_terms(self, destination, criteria);
    if (self->terms.failed) {
        queue_source_free(self);
        return error_no_memory();
    }
    attach(self);
    err = await_attachment(self);
    if (err == ZJMS_OK)
        *source_p = &self->source;
    else
        queue_source_cancel(self);
    return err;
}

void queue_source_send_cancel(queue_source_t *self)
{
    bool reports = self->is_network && self->delivery_log;
    background_request_t *background = background_request_new(self->receiver, VERB_CANCEL, reports ? REPORT_FIELDS : 1);
    if (background && reports)
        report_pack_last(self, &background->request.fields);
    else if (background)
        pack_uint(&background->request.fields, self->number);
    background_request_send(background);
}

void queue_source_cancel(queue_source_t *self)
{
    queue_source_set_waiting(self, false);
    self->source.observer = NULL;
    list_remove(&self->source.link);
    queue_source_drop_buffered(self);
    queue_source_send_cancel(self);
    if (!queue_source_is_unsettled(self))
        queue_source_free(self);
}

void queue_sources_end(receivers_t *receivers, scan_t *fields)
{
    queue_source_t *self = queue_sources_find(receivers, scan_uint(fields));
    zjms_err_t err = (zjms_err_t)scan_uint_up_to(fields, INT32_MAX);
    slice_t sentence = scan_str(fields);
    if (self && !fields->failed && err != ZJMS_OK)
        queue_source_end(self, error_set(err, "%.*s", SLICE_ARGS(sentence)));
}

void queue_sources_recall(receivers_t *receivers, scan_t *fields)
{
    queue_source_t *self = queue_sources_find(receivers, scan_uint(fields));
    if (!self)
        return;
    self->recalls++;
    report_dropped(self);
    source_wake(&self->source);
}

static uint32_t count_unsettled(const session_receiver_t *receiver)
{
    uint32_t count = 0;
    LIST_EACH (const queue_source_t, self, &receiver->queue_sources, link)
        count += queue_source_is_unsettled(self);
    return count;
}

bool queue_sources_are_unsettled(const session_receiver_t *receiver)
{
    return count_unsettled(receiver) > 0;
}

void queue_sources_pack_unacked(const session_receiver_t *receiver, buffer_t *out)
{
    pack_array(out, count_unsettled(receiver));
    LIST_EACH (const queue_source_t, self, &receiver->queue_sources, link) {
        if (queue_source_is_unsettled(self))
            queue_source_pack_delivery(self, self->delivered, out);
    }
}

void queue_source_pack_delivery(const queue_source_t *self, uint64_t number, buffer_t *out)
{
    pack_array(out, 3);
    pack_uint(out, self->number);
    pack_uint(out, number);
    pack_text(out, self->delivery_log_name);
}

void queue_sources_mark_settled(session_receiver_t *receiver)
{
    LIST_EACH (queue_source_t, self, &receiver->queue_sources, link)
        self->settled = self->delivered;
    queue_sources_sweep(receiver);
}

void queue_sources_sweep(session_receiver_t *receiver)
{
    unacked_remove_settled(&receiver->unacked);
    LIST_EACH (queue_source_t, self, &receiver->queue_sources, link) {
        if (!self->source.observer && !queue_source_is_unsettled(self))
            queue_source_free(self);
    }
}

void queue_sources_lose_link(session_receiver_t *receiver)
{
    /* Even those that arrived may be lost, since a network client outlives its dispatcher's machine. */
    receiver->has_lost_acks |=
        scope_is_network(receiver->scope) && (receiver->has_unsynced_acks || receiver->pending_syncs > 0);
    LIST_EACH (queue_source_t, self, &receiver->queue_sources, link) {
        self->is_attached = false;
        if (self->is_network)
            report_lose_link(self);
        queue_source_drop_buffered(self);
        source_wake(&self->source);
    }
}

static void attach_again(queue_source_t *self)
{
    scan_t terms = scan_of(buffer_slice(&self->terms));
    zjms_err_t err = scope_check_not_left_behind(self->receiver->scope, scan_str(&terms));
    if (err == ZJMS_OK) {
        attach(self);
    } else {
        forget_deliveries(self);
        queue_source_end(self, err);
    }
}

void queue_sources_resume(session_receiver_t *receiver)
{
    LIST_EACH (queue_source_t, self, &receiver->queue_sources, link) {
        if (self->is_network)
            report_dropped(self);
        if (self->source.observer && !self->source.end)
            attach_again(self);
        else if (!self->source.end && session_receiver_acknowledges_manually(receiver))
            queue_source_send_cancel(self); /* this makes the new dispatcher keep its unacknowledged messages */
        else
            forget_deliveries(self);
    }
}

void queue_sources_leave(session_receiver_t *receiver)
{
    rpc_channel_t *rpc = &receiver->scope->rpc;
    LIST_EACH (queue_source_t, self, &receiver->queue_sources, link) {
        queue_source_drop_buffered(self);
        pack_uint(rpc_command(rpc, VERB_CANCEL, 1), self->number);
        frame_writer_flush(rpc->writer);
    }
}

void queue_sources_close(session_receiver_t *receiver)
{
    LIST_EACH (queue_source_t, self, &receiver->queue_sources, link)
        queue_source_free(self);
}
