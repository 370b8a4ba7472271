/*
 * A queue source's operations: its prefetch buffer and its side of the delivery log. This is the fast path of receiving
 * from the dispatcher.
 */
#include <stdlib.h>

#include "base/pack.h"
#include "client/receive/report.h"
#include "registry/standby.h"

enum { CACHE_LINE = 64, OBSERVER_BYTES = 3 * CACHE_LINE };

static void prefetched_free(prefetched_t *self)
{
    list_remove(&self->link);
    block_release(self->arrival.block);
    free(self);
}

void queue_source_drop_buffered(queue_source_t *self)
{
    LIST_EACH (prefetched_t, delivered, &self->buffered, link)
        prefetched_free(delivered);
}

void queue_sources_deliver(receivers_t *receivers, scan_t *fields, block_t *frame)
{
    queue_source_t *self = queue_sources_find(receivers, scan_uint(fields));
    /* Among thousands of consumers, this one has left the CPU's cache. It is fetched while the batch is read. */
    for (size_t offset = 0; self && self->source.observer && offset < OBSERVER_BYTES; offset += CACHE_LINE)
        __builtin_prefetch((const char *)self->source.observer + offset);
    uint16_t epoch = (uint16_t)scan_uint_up_to(fields, UINT16_MAX);
    uint64_t number = scan_uint_up_to(fields, DELIVERY_LOG_DELIVERED_MASK);
    uint32_t delivery_count = (uint32_t)scan_uint_up_to(fields, INT32_MAX);
    batch_t batch;
    bool is_sound = batch_scan(fields, &batch);
    if (!self || !self->source.observer || self->source.end)
        return;
    prefetched_t *delivered = is_sound ? malloc(sizeof *delivered) : NULL;
    if (!delivered) {
        queue_source_end(self, is_sound ? error_no_memory()
                                        : error_set(ZJMS_EPROTOCOL, "the dispatcher's delivery is malformed"));
        return;
    }
    if (self->is_network) {
        /* A recall comes as a command of its own, in order with the deliveries, so epochs are not needed. */
        epoch = 0;
        self->report.received = number + batch.count;
        clock_gauge_shift(&receivers->scope->rpc.clock, &batch);
    }
    *delivered = (prefetched_t){.turn = delivery_log_turn(epoch, number),
                                .left = batch.count,
                                .messages = scan_of(batch.messages),
                                .arrival = {.block = block_retain(frame),
                                            .envelope = batch.envelope,
                                            .delivery_count = delivery_count,
                                            .expires_ms = batch.expires_ms,
                                            .due_ms = batch.due_ms,
                                            .acknowledger = self->receiver->acknowledger}};
    list_t *last = self->buffered.previous;
    if (last != &self->buffered && delivery_log_epoch(CONTAINER_OF(last, prefetched_t, link)->turn) != epoch)
        queue_source_drop_buffered(self);
    list_append(&self->buffered, &delivered->link);
    source_wake(&self->source);
}

static arrival_t *next(source_t *source)
{
    queue_source_t *self = CONTAINER_OF(source, queue_source_t, source);
    if (!self->is_attached || self->receiver->pending_releases > 0)
        return NULL;
    prefetched_t *first;
    while ((first = LIST_FRONT(&self->buffered, prefetched_t, link)) &&
           first->turn != atomic_load_explicit(&self->delivery_log->turn, memory_order_acquire))
        prefetched_free(first);
    if (!first || (!self->is_network && home_lease_has_ended(self->receiver->scope->home)))
        return NULL;
    if (first->arrival.expires_ms != NEVER && clock_boot_ms() >= first->arrival.expires_ms) {
        queue_source_pull(self); /* the pull makes the dispatcher take the expired message back */
        return NULL;
    }
    if (!first->is_scanned && !encoded_message_scan(&first->messages, &first->arrival.encoded)) {
        queue_source_end(self, error_set(ZJMS_EPROTOCOL, "the dispatcher delivered a malformed message"));
        return NULL;
    }
    first->is_scanned = true;
    first->arrival.missed_unknown = self->is_stored && encoded_message_follows_gap(&first->arrival.encoded);
    return &first->arrival;
}

static void request_flow_if_asked(queue_source_t *self)
{
    if (!delivery_log_take_flow_request(self->delivery_log))
        return;
    rpc_channel_t *rpc = &self->receiver->scope->rpc;
    pack_uint(rpc_command(rpc, VERB_FLOW, 1), self->number);
    frame_writer_flush(rpc->writer);
}

static bool claim_first(queue_source_t *self)
{
    prefetched_t *first = LIST_FRONT(&self->buffered, prefetched_t, link);
    if (self->source.is_waiting)
        queue_source_set_waiting(self, false);
    if (!delivery_log_claim(self->delivery_log, delivery_log_epoch(first->turn), delivery_log_delivered(first->turn)))
        return false;
    self->delivered = delivery_log_delivered(++first->turn);
    first->arrival.index++;
    first->is_scanned = false;
    if (--first->left == 0)
        prefetched_free(first);
    return true;
}

static void acknowledge(source_t *source)
{
    queue_source_t *self = CONTAINER_OF(source, queue_source_t, source);
    if (!queue_source_is_unsettled(self))
        return;
    rpc_channel_t *rpc = &self->receiver->scope->rpc;
    if (self->mode == CONSUME_AUTO) {
        delivery_log_acknowledge(self->delivery_log, self->delivered);
        if (self->is_network)
            report_soon(self);
    } else if (self->is_attached) {
        buffer_t *out = rpc_command(rpc, VERB_ACKNOWLEDGE, 1);
        pack_array(out, 1);
        queue_source_pack_delivery(self, self->delivered, out);
        frame_writer_flush(rpc->writer);
    }
    self->settled = self->delivered;
}

void queue_source_set_waiting(queue_source_t *self, bool is_waiting)
{
    bool has_changed = self->source.is_waiting != is_waiting;
    self->source.is_waiting = is_waiting;
    if (!self->is_attached)
        return;
    if (has_changed)
        atomic_store(&self->delivery_log->waiting, is_waiting);
    if (self->is_network && is_waiting)
        report_waiting(self);
    else if (self->is_network && has_changed)
        report_soon(self);
    else if (is_waiting)
        request_flow_if_asked(self);
}

static void on_pulled(request_t *pull)
{
    queue_source_t *self = CONTAINER_OF(pull, queue_source_t, pull);
    self->found_none = pull->err != ZJMS_OK || !scan_bool(&pull->results);
    request_end(pull);
    source_wake(&self->source);
}

void queue_source_pull(queue_source_t *self)
{
    if (request_is_pending(&self->pull) || !self->is_attached)
        return;
    buffer_t *out = request_begin(&self->pull, &self->receiver->scope->rpc, VERB_PULL, 2, ON_LOSS_FAIL);
    pack_uint(out, self->number);
    pack_int(out, 0);
    self->pull.on_answer = on_pulled;
    self->pulled_ms = clock_boot_ms();
    self->found_none = request_send(&self->pull) != ZJMS_OK;
    if (self->found_none)
        request_end(&self->pull);
}

static bool claim(source_t *source, bool acknowledges, unacked_t *unacked)
{
    queue_source_t *self = CONTAINER_OF(source, queue_source_t, source);
    uint32_t delivery_count = LIST_FRONT(&self->buffered, prefetched_t, link)->arrival.delivery_count;
    if (!claim_first(self))
        return false;
    if (self->is_network)
        report_soon(self);
    if (acknowledges)
        acknowledge(source);
    else if (unacked)
        unacked_add(unacked, (delivery_source_t){.queue_source = self, .number = self->delivered - 1});
    if (self->is_network)
        report_claim(self, delivery_count);
    else if (self->is_attached)
        request_flow_if_asked(self);
    return true;
}

/* `next` only peeks, so there is nothing to undo. */
static void put_back(source_t *source)
{
    (void)source;
}

static bool is_ready(source_t *source)
{
    return next(source) || source->end;
}

static void set_waiting(source_t *source, bool is_waiting)
{
    queue_source_set_waiting(CONTAINER_OF(source, queue_source_t, source), is_waiting);
}

static reactor_socket_t *get_socket(source_t *source)
{
    return rpc_socket(&CONTAINER_OF(source, queue_source_t, source)->receiver->scope->rpc);
}

static void add_watchers(source_t *source, int change)
{
    uplink_add_watchers(CONTAINER_OF(source, queue_source_t, source)->receiver->scope->rpc.uplink, change);
}

static uint64_t missed(source_t *source)
{
    (void)source;
    return 0;
}

static void close_source(source_t *source)
{
    queue_source_cancel(CONTAINER_OF(source, queue_source_t, source));
}

const source_ops_t queue_source_ops = {.next = next,
                                       .claim = claim,
                                       .put_back = put_back,
                                       .is_ready = is_ready,
                                       .acknowledge = acknowledge,
                                       .set_waiting = set_waiting,
                                       .socket = get_socket,
                                       .add_watchers = add_watchers,
                                       .missed = missed,
                                       .close = close_source};
