#include "queue/delivery/network_consumer.h"

#include "queue/delivery/dispatch.h"
#include "queue/delivery/individual_ack.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/prefetch.h"

static uint64_t reported(const consumer_t *self)
{
    return delivery_log_delivered(self->delivery_log->turn);
}

void network_consumer_recall(consumer_t *self)
{
    if (self->is_recalling)
        return;
    self->is_recalling = true;
    buffer_t *out = client_outbox(self->connection->client);
    command_pack(out, VERB_RECALL, 0, 1);
    pack_uint(out, self->number);
}

void network_consumer_restore(consumer_t *self)
{
    queue_t *queue = queue_find(self->engine, self->delivery_log->queue);
    if (self->unacked.count == 0)
        return;
    self->pauses_loans = !queue || queue->role != ROLE_LOCAL;
    self->engine->delivery->awaited_borrowers += self->pauses_loans;
    if (!queue)
        return;
    self->paused_queue = queue->number;
    queue->delivery->awaited_consumers++;
}

static void end_pause(consumer_t *self)
{
    queue_t *queue = self->paused_queue != 0 ? queue_find(self->engine, self->paused_queue) : NULL;
    self->paused_queue = 0;
    self->engine->delivery->awaited_borrowers -= self->pauses_loans;
    self->pauses_loans = false;
    if (queue && --queue->delivery->awaited_consumers == 0)
        LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
            dispatch_ready(consumer);
}

static uint64_t last_unacked_end(const consumer_t *self)
{
    const delivery_range_t *last = delivery_ranges_at(&self->unacked, self->unacked.list.count - 1);
    return self->mode == CONSUME_INDIVIDUAL ? delivery_range_end(last) + last->numbering
                                            : self->settled + self->unacked.count;
}

static void give_back(consumer_t *self, const delivery_range_t *range, bool must_count)
{
    const queue_t *queue = queue_find(self->engine, range->queue);
    if (must_count)
        delivery_range_retry(self->engine, range, 0);
    else if (queue && queue->role == ROLE_PROXY) /* Its owner was told that these were delivered. */
        delivery_range_retry(self->engine, range, range->delivery_count > 1 ? DELAY_UNCOUNTED : 0);
    else
        delivery_range_give_back(self->engine, range);
}

/*
 * Take back the unreported deliveries, and number the next ones from there. If they may have been seen, each is marked.
 * One that is marked already is counted again only if it is the first that the consumer holds, so that a message which
 * kills its consumer reaches max_deliveries without taking those behind it along.
 */
static void take_back_unreported(consumer_t *self, bool may_be_seen)
{
    end_pause(self);
    uint64_t from = self->mode == CONSUME_INDIVIDUAL ? reported(self) : MAX(reported(self), self->settled);
    if (from >= self->delivered)
        return;
    individual_apply(self);
    for (uint64_t end; self->unacked.count > 0 && (end = last_unacked_end(self)) > from;) {
        bool is_first = end == from + 1;
        delivery_range_t range = delivery_ranges_pop_last(self->engine, &self->unacked, is_first ? 1 : end - from - 1);
        give_back(self, &range, may_be_seen && (self->unacked.count == 0 || range.delivery_count == 1));
    }
    self->delivered = from;
    self->settled = from - self->unacked.count;
    self->pace.measured_delivered = MIN(self->pace.measured_delivered, from);
    self->log_ring_number = MIN(self->log_ring_number, from);
    /* A crash before the marks are stored must still find the entries. */
    if (!may_be_seen)
        log_ring_note_rewound(self);
}

/* The client has dropped its prefetch, so the last report is exact. */
static void finish_recall(consumer_t *self)
{
    take_back_unreported(self, false);
    self->is_recalling = false;
    prefetch_take_back_now(self);
}

void network_consumer_unbind(consumer_t *self)
{
    prefetch_poll_acks(self);
    if (self->is_cancelled) {
        finish_recall(self);
    } else if (self->prefetched.count > 0) {
        prefetch_note_delivered(self, consumer_sent(self));
        network_consumer_recall(self);
    }
}

void network_consumer_abandon(consumer_t *self)
{
    take_back_unreported(self, true);
}

/* A restart lost the non-persistent messages that ended its deliveries, but their numbers stay used. */
static void pad_deliveries(consumer_t *self, uint64_t delivered)
{
    uint32_t count = (uint32_t)MIN(less_or_zero(delivered, self->delivered), INT32_MAX);
    if (count == 0)
        return;
    if (self->mode == CONSUME_INDIVIDUAL)
        self->settled += count;
    else
        delivery_ranges_push(self->engine, &self->unacked, (delivery_range_t){.count = count});
    self->delivered += count;
}

/* Read [from, to, from, to...]. The work is bounded, because the client may name any numbers. */
static void read_single_acks(consumer_t *self, scan_t acks)
{
    uint32_t left = DELIVERY_LOG_ACKS;
    for (uint32_t count = scan_array(&acks) / 2; count > 0 && left > 0; count--) {
        uint64_t number = scan_uint(&acks);
        for (uint64_t to = scan_uint(&acks); number < to && left > 0; left--)
            individual_note_acknowledged(self, number++);
    }
    if (self->is_cancelled)
        individual_apply(self);
    prefetch_watch(self);
}

void network_consumer_read_report(consumer_t *self, scan_t *fields)
{
    slice_t log_name = scan_str(fields);
    uint64_t delivered = scan_uint(fields);
    uint64_t acknowledged = scan_uint(fields);
    bool is_waiting = scan_bool(fields);
    bool has_dropped = scan_bool(fields);
    scan_t single_acks = scan_of(scan_skip(fields, 1));
    if (fields->failed || !self->is_network || !slice_is(log_name, self->delivery_log_name) ||
        (self->is_restored && !self->is_resumed))
        return;
    if (self->is_restored && self->is_recalling)
        pad_deliveries(self, delivered);
    delivery_log_t *log = self->delivery_log;
    delivered = MAX(MIN(delivered, consumer_sent(self)), reported(self));
    bool has_progressed = delivered > reported(self);
    log->turn = delivery_log_turn(self->epoch, delivered);
    log->waiting = is_waiting;
    if (self->mode == CONSUME_AUTO)
        delivery_log_acknowledge(log, MAX(MIN(acknowledged, delivered), log->acknowledged));
    prefetch_poll_acks(self);
    if (self->mode == CONSUME_INDIVIDUAL)
        read_single_acks(self, single_acks);
    if (has_dropped && self->is_recalling) {
        finish_recall(self);
        has_progressed = false;
    }
    if (!self->is_restored && !self->is_cancelled && (is_waiting || has_progressed))
        prefetch_resume(self);
    else
        self->ops->report(self);
}

zjms_err_t handle_consumer_report(client_t *client, command_t *command)
{
    consumer_t *self = consumer_find(client->connection, scan_uint(&command->fields));
    if (self) {
        network_consumer_read_report(self, &command->fields);
        consumer_release_if_done(self);
    }
    return command->fields.failed || command->request != 0 ? error_malformed() : ZJMS_OK;
}
