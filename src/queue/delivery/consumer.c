#include "queue/delivery/consumer.h"

#include "queue/backlog/delivery_limit.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/group_affinity.h"
#include "queue/delivery/local_consumer.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/network_consumer.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"
#include "queue/delivery/selector_cursor.h"
#include "queue/delivery/settle.h"

consumer_t *consumer_new(connection_t *connection, uint64_t number, consume_mode_t mode)
{
    consumer_t *self = NEW(consumer_t);
    self->engine = connection->engine;
    self->connection = connection;
    self->number = number;
    self->id = (consumer_id_t){self->engine->config.host, connection->id, number};
    self->mode = mode;
    self->ops = &local_consumer_ops;
    self->is_asleep = true;
    list_init(&self->groups);
    self->engine->delivery->hooks->consumer_new(self);
    list_append(&self->engine->delivery->consumers, &self->link);
    self->engine->delivery->consumer_count++;
    list_append(&connection->consumers, &self->connection_link);
    zhashx_insert(connection->consumers_by_number, &self->number, self);
    return self;
}

static void leave_cursor(consumer_t *self)
{
    selector_cursor_t *cursor = self->cursor;
    if (cursor) {
        /* A job may have been waiting for its prefetch to come back. */
        queue_wake(self->queue);
        groups_leave(self);
        list_remove(&self->cursor_link);
        list_remove(&self->ready_link);
        list_remove(&self->reserving_link);
        list_remove(&self->pulling_link);
        if (--cursor->consumer_count == 0)
            cursor_destroy(cursor);
    }
    list_remove(&self->queue_link);
    self->cursor = NULL;
    self->queue = NULL;
}

void consumer_destroy(consumer_t *self)
{
    leave_cursor(self);
    self->engine->delivery->hooks->consumer_destroy(self);
    timer_cancel(&self->engine->timers, &self->pull.timer);
    list_remove(&self->link);
    self->engine->delivery->consumer_count--;
    list_remove(&self->connection_link);
    list_remove(&self->watch_link);
    zhashx_delete(self->connection->consumers_by_number, &self->number);
    delivery_ranges_free(self->engine, &self->unacked);
    delivery_ranges_free(self->engine, &self->prefetched);
    ranges_free(&self->acks.entries);
    log_ring_unmap(self);
    const engine_driver_t *driver = &self->engine->driver;
    if (self->delivery_log && !self->is_network && driver->delivery_log_unmap)
        driver->delivery_log_unmap(driver->user, self->delivery_log);
    free(self->delivery_log_name);
    free(self);
}

void consumer_unbind(consumer_t *self)
{
    queue_t *queue = self->queue;
    pull_answer(self, false);
    if (self->is_network)
        network_consumer_unbind(self);
    self->ops->unbind(self);
    leave_cursor(self);
    if (queue && list_is_empty(&queue->delivery->consumers))
        delivery_limit_reset(queue);
    self->engine->delivery->hooks->consumer_unbound(self, queue);
}

void consumer_release(consumer_t *self)
{
    self->is_recalling |= self->is_network; /* Its client need not be asked. */
    consumer_unbind(self);
    if (self->is_network)
        network_consumer_abandon(self);
    consumer_return_unacked(self, UINT64_MAX, DELAY_OF_QUEUE);
    log_ring_close(self);
    consumer_destroy(self);
}

void consumer_release_if_done(consumer_t *self)
{
    if (self->is_cancelled && self->unacked.count == 0)
        consumer_release(self);
}

void consumer_end(consumer_t *self, zjms_err_t err)
{
    client_t *client = self->connection->client;
    self->engine->delivery->hooks->consumer_ending(self, err);
    if (client && !self->is_restored) {
        /* This must not overtake the reply that opened the consumer. */
        buffer_t *out = client_outbox_when_synced(self->engine, client->serial);
        command_pack(out, VERB_ENDED, 0, 3);
        pack_uint(out, self->number);
        pack_uint(out, err);
        pack_text(out, zjms_error_detail());
    }
    consumer_unbind(self);
}

zjms_err_t consumer_join(consumer_t *self, queue_t *queue, const char *selector)
{
    selector_cursor_t *cursor;
    zjms_err_t err = cursor_open(queue, selector, &cursor);
    if (err != ZJMS_OK)
        return err;
    self->queue = queue;
    self->cursor = cursor;
    cursor->consumer_count++;
    list_append(&queue->delivery->consumers, &self->queue_link);
    list_append(&cursor->consumers, &self->cursor_link);
    if (self->delivery_log) {
        self->delivery_log->queue = queue->number;
        self->delivery_log->subscription = queue_subscription_id(slice_of(queue->name));
    }
    self->engine->delivery->hooks->consumer_joined(self);
    affinities_join(self);
    for (uint32_t i = 0; i < self->unacked.list.count; i++)
        group_resume(self, delivery_ranges_at(&self->unacked, i));
    prefetch_recall_competitors(self);
    dispatch_ready(self);
    return ZJMS_OK;
}

zjms_err_t consumer_claim(connection_t *connection, uint64_t number, consume_mode_t mode, const consumer_ops_t *ops,
                          consumer_t **self_p)
{
    consumer_t *self = consumer_find(connection, number);
    if (self && !self->is_restored)
        return error_set(ZJMS_EEXISTS, "this connection has a consumer %" PRIu64 " already", number);
    if (!self &&
        engine_check_count(connection->engine, connection->engine->delivery->consumer_count, "consumers") != ZJMS_OK)
        return ZJMS_ERESOURCE;
    if (self && (!consumer_can_resume(self) || self->mode != mode)) {
        consumer_release(self);
        self = NULL;
    }
    if (!self)
        self = consumer_new(connection, number, mode);
    /* The client may have sent its flow request on the old socket before it found that dead, so ask for another. */
    if (self->delivery_log)
        self->delivery_log->flow_request_at = 0;
    self->is_restored = false;
    self->ops = ops;

    *self_p = self;
    return ZJMS_OK;
}

/* The outcome of another host's message is stored before that host is told, even if it is not persistent. */
static bool is_settled_in_store(const consumer_t *self, const delivery_range_t *range)
{
    if (range->persistent)
        return true;
    const queue_t *queue =
        self->queue && self->queue->number == range->queue ? self->queue : queue_find(self->engine, range->queue);
    return queue && !queue_is_serving(queue);
}

void consumer_note_change(consumer_t *self)
{
    self->write_batch = write_batch_next(self->engine);
    connection_note_change(self->connection, SYNC_SETTLEMENTS, self->write_batch);
}

void consumer_note_settling(consumer_t *self, const delivery_range_t *range)
{
    if (is_settled_in_store(self, range))
        consumer_note_change(self);
}

void consumer_note_settling_all(consumer_t *self, const delivery_ranges_t *ranges, uint32_t count_before)
{
    /* The first new range may have been merged with the last old one. */
    for (uint32_t i = count_before - (count_before > 0); i < ranges->list.count; i++)
        consumer_note_settling(self, delivery_ranges_at(ranges, i));
}

void consumer_cancel(consumer_t *self)
{
    if (self->delivery_log)
        self->delivery_log->is_cancelled = true;
    self->is_cancelled = true;
    self->is_restored = false;
}

bool consumer_note_report(consumer_t *self, uint16_t epoch, bool is_waiting)
{
    bool is_new_epoch = epoch != self->epoch;
    self->said_waiting = is_waiting;
    self->epoch = epoch;
    return is_new_epoch;
}

void consumer_identify(consumer_t *self, consumer_id_t id)
{
    self->id = id;
    affinities_join(self);
}
