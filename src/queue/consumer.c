#include "queue/consumer.h"

#include "queue/affinity.h"
#include "queue/borrow.h"
#include "queue/dispatch.h"
#include "queue/group.h"
#include "queue/host.h"
#include "queue/journal.h"
#include "queue/lend.h"
#include "queue/prefetch.h"
#include "queue/pull.h"
#include "queue/ring.h"
#include "queue/settle.h"
#include "queue/subscribe.h"
#include "queue/view.h"

consumer_t *consumer_new(connection_t *connection, uint64_t number, consume_mode_t mode)
{
    consumer_t *self = NEW(consumer_t);
    self->engine = connection->engine;
    self->connection = connection;
    self->number = number;
    self->id = (consumer_id_t){self->engine->config.host, connection->id, number};
    self->mode = mode;
    self->is_asleep = true;
    list_init(&self->groups);
    list_append(&self->engine->consumers, &self->link);
    self->engine->consumer_count++;
    list_append(&connection->consumers, &self->connection_link);
    zhashx_insert(connection->consumers_by_number, &self->number, self);
    return self;
}

static void leave_view(consumer_t *self)
{
    view_t *view = self->view;
    if (view) {
        /* A job may have been waiting for its prefetch to come back. */
        queue_wake(self->queue);
        groups_leave(self);
        list_remove(&self->view_link);
        list_remove(&self->ready_link);
        list_remove(&self->reserving_link);
        list_remove(&self->pulling_link);
        if (--view->consumer_count == 0)
            view_destroy(view);
    }
    deque_free(&self->charges);
    list_remove(&self->queue_link);
    list_remove(&self->unbound_link);
    self->view = NULL;
    self->queue = NULL;
}

void consumer_destroy(consumer_t *self)
{
    leave_view(self);
    subscribe_end(self);
    borrowing_forget(self);
    alarm_cancel(&self->engine->alarms, &self->pull.alarm);
    list_remove(&self->link);
    self->engine->consumer_count--;
    list_remove(&self->connection_link);
    list_remove(&self->watch_link);
    zhashx_delete(self->connection->consumers_by_number, &self->number);
    spans_free(self->engine, &self->taken);
    spans_free(self->engine, &self->prefetched);
    definition_free(&self->wants);
    ranges_free(&self->acks.entries);
    ring_unmap(self);
    free(self->delivery_log_name);
    free(self);
}

void consumer_unbind(consumer_t *self)
{
    queue_t *queue = self->queue;
    subscription_await(self, NULL);
    pull_answer(self, false);
    if (!self->is_lent)
        prefetch_recall(self);
    borrowing_stop(self);
    leave_view(self);
    if (!queue || !list_is_empty(&queue->consumers))
        return;
    dispatch_lower_horizon(queue);
    if (queue->subscription)
        subscription_note_idle(queue->subscription, self->is_lent && !self->is_cancelled);
}

void consumer_release(consumer_t *self)
{
    consumer_unbind(self);
    consumer_return_taken(self, UINT64_MAX, DELAY_OF_QUEUE);
    ring_close(self);
    consumer_destroy(self);
}

void consumer_release_if_done(consumer_t *self)
{
    if (self->is_cancelled && self->taken.count == 0)
        consumer_release(self);
}

void consumer_end(consumer_t *self, zjms_err_t err)
{
    client_t *client = self->connection->client;
    if (self->wants.key.name) {
        reply_error(self->engine, self->opener, err);
        self->opener.request = 0;
    }
    consumer_answer_opener(self, 0);
    if (client && !self->is_restored) {
        /* Not before the reply that opened it. */
        buffer_t *out = client_outbox_when_synced(self->engine, client->serial);
        command_pack(out, VERB_ENDED, 0, 3);
        pack_uint(out, self->number);
        pack_uint(out, err);
        pack_text(out, zjms_error_detail());
    }
    consumer_unbind(self);
}

static zjms_err_t join(consumer_t *self, queue_t *queue)
{
    view_t *view;
    zjms_err_t err = view_open(queue, queue->subscription ? NULL : self->wants.selector, &view);
    if (err != ZJMS_OK)
        return err;
    self->queue = queue;
    self->view = view;
    view->consumer_count++;
    list_append(&queue->consumers, &self->queue_link);
    list_append(&view->consumers, &self->view_link);
    if (self->delivery_log)
        self->delivery_log->queue = queue->number;
    queue->has_custody_news |= !list_is_empty(&queue->inheritances);
    affinities_join(self);
    for (uint32_t i = 0; i < self->taken.list.count; i++)
        group_resume(self, spans_at(&self->taken, i));
    prefetch_make_way(self);
    dispatch_ready(self);
    return ZJMS_OK;
}

static zjms_err_t bind_to_source(consumer_t *self)
{
    engine_t *engine = self->engine;
    slice_t name = slice_of(self->wants.destination);
    host_t *owner = self->wants.key.name ? subscription_owner(engine, &self->wants.key) : host_owning(engine, name);
    queue_t *queue = NULL;
    zjms_err_t err = ZJMS_OK;
    list_remove(&self->unbound_link);
    if (owner && owner->client && !self->is_lent) {
        if (self->opening.deadline_ms != NEVER)
            self->wants.wait_ms = MAX(self->opening.deadline_ms - engine->now_ms, 0);
        borrowing_start(self, owner);
        return ZJMS_OK;
    }
    /* Only this host's own first use makes a queue or subscription here. */
    if (self->is_lent && !owner && !self->wants.key.name)
        queue = queue_named(engine, name);
    else if (!owner)
        err = self->wants.key.name ? subscribe_attach(self, &queue) : queue_open(engine, name, &queue);
    if (err != ZJMS_OK || (queue && queue_is_serving(queue)))
        return err != ZJMS_OK ? err : join(self, queue);
    if (self->is_lent && (owner || !self->opening.roll_call.engine))
        return error_set(ZJMS_EUNREACHABLE, "%s is moving to another host", self->wants.destination);
    list_append(&engine->unbound_consumers, &self->unbound_link);
    return ZJMS_OK;
}

static void bind_unbound(alarm_t *alarm)
{
    engine_t *engine = CONTAINER_OF(alarm, engine_t, bind_alarm);
    list_t waiting;
    list_init(&waiting);
    LIST_EACH (consumer_t, consumer, &engine->unbound_consumers, unbound_link)
        list_append(&waiting, &consumer->unbound_link);
    for (consumer_t *consumer; (consumer = LIST_FRONT(&waiting, consumer_t, unbound_link));) {
        zjms_err_t err = bind_to_source(consumer);
        if (err != ZJMS_OK)
            consumer_end(consumer, err);
        else
            subscribe_review(consumer);
    }
}

void consumers_bind_soon(engine_t *engine)
{
    if (!list_is_empty(&engine->unbound_consumers))
        alarm_set(&engine->alarms, &engine->bind_alarm, engine->now_ms, bind_unbound);
}

void consumer_rebind(consumer_t *self, int64_t at_ms)
{
    if (self->is_lent) {
        consumer_end(self, error_set(ZJMS_EUNREACHABLE, "%s is moving to another host", self->wants.destination));
        return;
    }
    consumer_unbind(self);
    subscribe_review(self);
    if (self->is_restored)
        return;
    list_append(&self->engine->unbound_consumers, &self->unbound_link);
    alarm_set_by(&self->engine->alarms, &self->engine->bind_alarm, at_ms, bind_unbound);
}

void consumer_answer_opener(consumer_t *self, uint64_t ticket)
{
    subscribe_end(self);
    if (self->opener.request == 0)
        return;
    /* Only a new subscription must be stored first. A queue that a crash loses is made again when this resumes. */
    buffer_t *out = ticket_is_open(self->engine, ticket) ? reply_when_announced(self->engine, ticket, self->opener, 2)
                                                         : reply_now(self->engine, self->opener, 2);
    pack_text(out, self->delivery_log_name);
    pack_bool(out, self->is_resumed);
    self->opener.request = 0;
}

static zjms_err_t check_wants(const connection_t *connection, const definition_t *wants)
{
    uid128_t host;
    uid128_t owner;
    slice_t destination = slice_of(wants->destination);
    if (wants->key.name ? !name_is_topic(destination) : !name_is_queue(destination))
        return error_set(ZJMS_EDESTINATION, "the dispatcher serves queues, and named subscriptions to topics");
    if (name_is_queue(destination) && name_parse_temporary(destination, &host, &owner) &&
        !uid_equals(owner, connection->id))
        return error_set(ZJMS_EDESTINATION, "only the connection that made a temporary queue may consume from it");
    return ZJMS_OK;
}

/* Claim what a restart left, or make a new consumer. */
static zjms_err_t claim(client_t *client, uint64_t number, consume_mode_t mode, consumer_t **self_p)
{
    consumer_t *self = consumer_find(client->connection, number);
    if (self && !self->is_restored)
        return error_set(ZJMS_EEXISTS, "this connection has a consumer %" PRIu64 " already", number);
    if (!self && engine_check_count(client->engine, client->engine->consumer_count, "consumers") != ZJMS_OK)
        return ZJMS_ERESOURCE;
    if (self && (!self->is_resumed || self->mode != mode)) {
        consumer_release(self);
        self = NULL;
    }
    if (self)
        subscription_await(self, NULL);
    else
        self = consumer_new(client->connection, number, mode);
    /* Its client may have spent the request for a nudge on the socket that it had yet to find dead. */
    if (self->delivery_log)
        self->delivery_log->flow_request_at = 0;
    self->is_restored = false;
    self->is_lent = client->host != NULL;
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t handle_consume(client_t *client, command_t *command)
{
    uint64_t number = scan_uint(&command->fields);
    consume_mode_t mode = (consume_mode_t)scan_uint_up_to(&command->fields, CONSUME_INDIVIDUAL);
    if (client->host && mode == CONSUME_INDIVIDUAL)
        return error_malformed();
    definition_t wants;
    consumer_t *self = NULL;
    zjms_err_t err = definition_scan(&command->fields, client->connection->client_id, &wants);
    if (err == ZJMS_OK)
        err = check_wants(client->connection, &wants);
    if (err == ZJMS_OK)
        err = claim(client, number, mode, &self);
    if (err != ZJMS_OK) {
        definition_free(&wants);
        return err;
    }
    self->wants = wants;
    subscribe_begin(self);
    if (!self->delivery_log && !self->is_lent && mode != CONSUME_PULLED)
        err = ring_open(self);
    if (err == ZJMS_OK)
        err = subscribe_evict_stale(self);
    if (err == ZJMS_OK)
        err = bind_to_source(self);
    if (err != ZJMS_OK) {
        failure_t failure;
        error_save(&failure, err);
        consumer_release(self);
        return error_restore(&failure);
    }
    self->opener = asker_of(client, command);
    subscribe_review(self);
    return ZJMS_OK;
}

zjms_err_t handle_cancel(client_t *client, command_t *command)
{
    consumer_t *self = consumer_find(client->connection, scan_uint(&command->fields));
    if (command->fields.failed)
        return error_malformed();
    if (self && self->is_restored && !self->is_resumed) {
        consumer_release(self);
    } else if (self) {
        self->is_cancelled = true;
        self->is_restored = false;
        if (self->is_lent)
            lend_take_back(self);
        consumer_unbind(self);
        consumer_answer_opener(self, 0);
        consumer_release_if_done(self);
    }
    return confirm_when_synced(client, command);
}
