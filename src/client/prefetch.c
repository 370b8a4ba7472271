/* A feed's buffer, and its side of the ledger: the fast path of receiving from the dispatcher. */
#include <stdlib.h>

#include "base/pack.h"
#include "client/consumer.h"

static void delivered_free(delivered_t *self)
{
    list_remove(&self->link);
    block_release(self->arrival.block);
    free(self);
}

void feed_drop_buffered(feed_t *self)
{
    LIST_EACH (delivered_t, delivered, &self->buffered, link)
        delivered_free(delivered);
}

void feeds_deliver(zjms_connection_t *connection, scan_t *fields, block_t *frame)
{
    feed_t *self = feeds_find(connection, scan_uint(fields));
    uint16_t epoch = (uint16_t)scan_uint_up_to(fields, UINT16_MAX);
    uint64_t number = scan_uint_up_to(fields, DELIVERY_LOG_DELIVERED_MASK);
    uint32_t delivery_count = (uint32_t)scan_uint_up_to(fields, INT32_MAX);
    batch_t batch;
    bool is_sound = batch_scan(fields, &batch);
    if (!self || !self->consumer || self->has_ended)
        return;
    delivered_t *delivered = is_sound ? malloc(sizeof *delivered) : NULL;
    if (!delivered) {
        feed_end(self,
                 is_sound ? error_no_memory() : error_set(ZJMS_EPROTOCOL, "the dispatcher's delivery is malformed"));
        return;
    }
    *delivered = (delivered_t){.turn = delivery_log_turn(epoch, number),
                               .left = batch.count,
                               .messages = scan_of(batch.messages),
                               .arrival = {.block = block_retain(frame),
                                           .envelope = batch.envelope,
                                           .delivery_count = delivery_count,
                                           .expires_ms = batch.expires_ms,
                                           .due_ms = batch.due_ms,
                                           .acknowledger = self->session->acknowledger}};
    list_t *last = self->buffered.previous;
    if (last != &self->buffered && delivery_log_epoch(CONTAINER_OF(last, delivered_t, link)->turn) != epoch)
        feed_drop_buffered(self);
    list_append(&self->buffered, &delivered->link);
    consumer_wake(self->consumer);
}

arrival_t *feed_peek(feed_t *self)
{
    if (!self->is_attached || self->session->give_backs > 0)
        return NULL;
    delivered_t *first;
    while ((first = LIST_FRONT(&self->buffered, delivered_t, link)) &&
           first->turn != atomic_load_explicit(&self->delivery_log->turn, memory_order_acquire))
        delivered_free(first);
    if (!first)
        return NULL;
    if (first->arrival.expires_ms != NEVER && clock_boot_ms() >= first->arrival.expires_ms) {
        feed_pull(self); /* on which the dispatcher takes it back */
        return NULL;
    }
    if (!first->is_scanned && !encoded_message_scan(&first->messages, &first->arrival.encoded)) {
        feed_end(self, error_set(ZJMS_EPROTOCOL, "the dispatcher delivered a malformed message"));
        return NULL;
    }
    first->is_scanned = true;
    first->arrival.missed_unknown = self->is_stored && encoded_message_follows_gap(&first->arrival.encoded);
    return &first->arrival;
}

static void request_flow_if_asked(feed_t *self)
{
    if (!delivery_log_take_flow_request(self->delivery_log))
        return;
    dialog_t *dialog = &self->session->connection->dialog;
    pack_uint(dialog_command(dialog, VERB_FLOW, 1), self->number);
    frame_writer_flush(dialog->writer);
}

bool feed_claim(feed_t *self)
{
    delivered_t *first = LIST_FRONT(&self->buffered, delivered_t, link);
    if (self->is_waiting)
        feed_set_waiting(self, false);
    if (!delivery_log_claim(self->delivery_log, delivery_log_epoch(first->turn), delivery_log_delivered(first->turn)))
        return false;
    self->delivered = delivery_log_delivered(++first->turn);
    first->arrival.index++;
    first->is_scanned = false;
    if (--first->left == 0)
        delivered_free(first);
    return true;
}

void feed_request_flow(feed_t *self)
{
    if (self->is_attached)
        request_flow_if_asked(self);
}

void feed_acknowledge(feed_t *self)
{
    if (!feed_is_unsettled(self))
        return;
    dialog_t *dialog = &self->session->connection->dialog;
    if (self->mode == CONSUME_AUTO) {
        delivery_log_acknowledge(self->delivery_log, self->delivered);
    } else if (self->is_attached) {
        buffer_t *out = dialog_command(dialog, VERB_ACKNOWLEDGE, 1);
        pack_array(out, 1);
        feed_pack_delivery(self, self->delivered, out);
        frame_writer_flush(dialog->writer);
    }
    self->settled = self->delivered;
}

void feed_set_waiting(feed_t *self, bool is_waiting)
{
    bool has_changed = self->is_waiting != is_waiting;
    self->is_waiting = is_waiting;
    if (!self->is_attached)
        return;
    if (has_changed)
        atomic_store(&self->delivery_log->waiting, is_waiting);
    if (is_waiting)
        request_flow_if_asked(self);
}

static void on_pulled(request_t *pull)
{
    feed_t *self = CONTAINER_OF(pull, feed_t, pull);
    self->found_none = pull->err != ZJMS_OK || !scan_bool(&pull->results);
    request_end(pull);
    if (self->consumer)
        consumer_wake(self->consumer);
}

void feed_pull(feed_t *self)
{
    if (request_is_pending(&self->pull) || !self->is_attached)
        return;
    buffer_t *out = request_begin(&self->pull, &self->session->connection->dialog, VERB_PULL, 2, ON_LOSS_FAIL);
    pack_uint(out, self->number);
    pack_int(out, 0);
    self->pull.on_answer = on_pulled;
    self->pulled_ms = clock_boot_ms();
    self->found_none = request_send(&self->pull) != ZJMS_OK;
    if (self->found_none)
        request_end(&self->pull);
}
