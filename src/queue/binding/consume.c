#include "queue/binding/consume.h"

#include "queue/binding/ownership.h"
#include "queue/binding/subscribe.h"
#include "queue/binding/subscription.h"
#include "queue/delivery/local_consumer.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/network_consumer.h"
#include "queue/hosts/host.h"

consumer_binding_t *consumer_binding_new(consumer_t *self)
{
    consumer_binding_t *binding = NEW(consumer_binding_t);
    binding->consumer = self;
    return binding;
}

void consumer_binding_destroy(consumer_t *self)
{
    list_remove(&self->binding->unbound_link);
    subscribe_end(self);
    definition_free(&self->binding->wants);
    free(self->binding);
}

void consumer_binding_note_unbound(consumer_t *self, queue_t *queue)
{
    subscription_await(self, NULL);
    list_remove(&self->binding->unbound_link);
    if (queue && queue->subscription && list_is_empty(&queue->delivery->consumers))
        subscription_note_last_left(queue->subscription, self);
}

void consumer_binding_note_ending(consumer_t *self, zjms_err_t err)
{
    if (self->binding->wants.key.name) {
        reply_error(self->engine, self->binding->opener, err);
        self->binding->opener.request = 0;
    }
    consumer_answer_opener(self, 0);
}

void consumer_refuse_opener(consumer_t *self, zjms_err_t err)
{
    reply_error(self->engine, self->binding->opener, err);
    consumer_release(self);
}

static zjms_err_t bind_to_source(consumer_t *self)
{
    engine_t *engine = self->engine;
    slice_t name = slice_of(self->binding->wants.destination);
    host_t *owner = self->binding->wants.key.name ? subscription_owner(engine, &self->binding->wants.key)
                                                  : host_owning(engine, name);
    queue_t *queue = NULL;
    zjms_err_t err = ownership_confirm(engine, &self->binding->wants);
    list_remove(&self->binding->unbound_link);
    if (err != ZJMS_OK)
        return err;
    if (owner && owner->client && !self->ops->is_remote) {
        if (self->binding->opening.deadline_ms != NEVER)
            self->binding->wants.wait_ms = MAX(self->binding->opening.deadline_ms - engine->now_ms, 0);
        engine->binding->hooks->bind_remote(self, owner);
        return ZJMS_OK;
    }
    /* A remote consumer never creates a queue here. Only first use by this host's own clients does. */
    if (self->ops->is_remote && !owner && !self->binding->wants.key.name)
        queue = queue_named(engine, name);
    else if (!owner)
        err = self->binding->wants.key.name ? subscribe_attach(self, &queue) : queue_open(engine, name, &queue);
    if (err != ZJMS_OK || (queue && queue_is_serving(queue)))
        return err != ZJMS_OK ? err
                              : consumer_join(self, queue, queue->subscription ? NULL : self->binding->wants.selector);
    if (self->ops->is_remote && (owner || !self->binding->opening.barrier.engine))
        return error_set(ZJMS_EUNREACHABLE, "%s is moving to another host", self->binding->wants.destination);
    list_append(&engine->binding->unbound_consumers, &self->binding->unbound_link);
    return ZJMS_OK;
}

static void bind_unbound(engine_timer_t *timer)
{
    engine_t *engine = CONTAINER_OF(timer, binding_state_t, bind_timer)->engine;
    list_t waiting;
    list_init(&waiting);
    LIST_EACH (consumer_binding_t, binding, &engine->binding->unbound_consumers, unbound_link)
        list_append(&waiting, &binding->unbound_link);
    for (consumer_binding_t *binding; (binding = LIST_FRONT(&waiting, consumer_binding_t, unbound_link));) {
        consumer_t *consumer = binding->consumer;
        zjms_err_t err = bind_to_source(consumer);
        if (err != ZJMS_OK)
            consumer_end(consumer, err);
        else
            subscribe_review(consumer);
    }
}

void consumers_bind_soon(engine_t *engine)
{
    if (!list_is_empty(&engine->binding->unbound_consumers))
        timer_set(&engine->timers, &engine->binding->bind_timer, engine->now_ms, bind_unbound);
}

void consumer_rebind(consumer_t *self, int64_t at_ms)
{
    if (self->ops->is_remote) {
        consumer_end(self,
                     error_set(ZJMS_EUNREACHABLE, "%s is moving to another host", self->binding->wants.destination));
        return;
    }
    consumer_unbind(self);
    subscribe_review(self);
    if (self->is_restored)
        return;
    list_append(&self->engine->binding->unbound_consumers, &self->binding->unbound_link);
    timer_set_by(&self->engine->timers, &self->engine->binding->bind_timer, at_ms, bind_unbound);
}

void consumer_answer_opener(consumer_t *self, uint64_t ticket)
{
    subscribe_end(self);
    if (self->binding->opener.request == 0)
        return;
    /*
     * Only a new subscription must be announced before the reply. If a crash loses a new queue, the consumer creates it
     * again when it resumes.
     */
    buffer_t *out = ticket_is_open(self->engine, ticket)
                        ? reply_when_announced(self->engine, ticket, self->binding->opener, 2)
                        : reply_now(self->engine, self->binding->opener, 2);
    pack_text(out, self->delivery_log_name);
    pack_bool(out, self->is_resumed);
    self->binding->opener.request = 0;
}

static zjms_err_t check_wants(const connection_t *connection, const definition_t *wants)
{
    uid128_t host;
    uid128_t owner;
    slice_t destination = slice_of(wants->destination);
    if (wants->key.name ? !name_is_topic(destination) : !name_is_queue(destination))
        return error_set(ZJMS_EDESTINATION, "a consumer needs either a queue, or a topic and a subscription name");
    if (name_is_queue(destination) && name_parse_temporary(destination, &host, &owner) &&
        !uid_equals(owner, connection->id))
        return error_set(ZJMS_EDESTINATION, "only the connection that made a temporary queue may consume from it");
    return ZJMS_OK;
}

zjms_err_t handle_consume(client_t *client, command_t *command)
{
    uint64_t number = scan_uint(&command->fields);
    consume_mode_t mode = (consume_mode_t)scan_uint_up_to(&command->fields, CONSUME_INDIVIDUAL);
    if (client->host && mode == CONSUME_INDIVIDUAL)
        return error_malformed();
    const consumer_ops_t *ops =
        client->host ? client->engine->binding->hooks->remote_consumer_ops : &local_consumer_ops;
    definition_t wants;
    consumer_t *self = NULL;
    zjms_err_t err = definition_scan(&command->fields, client->connection->client_id, &wants);
    if (err == ZJMS_OK)
        err = check_wants(client->connection, &wants);
    if (err == ZJMS_OK)
        err = ownership_claim(client, &wants);
    if (err == ZJMS_OK)
        err = consumer_claim(client->connection, number, mode, ops, &self);
    if (err != ZJMS_OK) {
        definition_free(&wants);
        return err;
    }
    subscription_await(self, NULL);
    self->binding->wants = wants;
    subscribe_begin(self);
    if (!self->delivery_log && !self->ops->is_remote && mode != CONSUME_PULLED)
        err = log_ring_open(self);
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
    self->binding->opener = reply_address_of(client, command);
    subscribe_review(self);
    return ZJMS_OK;
}

zjms_err_t handle_cancel(client_t *client, command_t *command)
{
    consumer_t *self = consumer_find(client->connection, scan_uint(&command->fields));
    if (self && scan_more(&command->fields))
        network_consumer_read_report(self, &command->fields);
    if (command->fields.failed)
        return error_malformed();
    if (self && self->is_restored && !consumer_can_resume(self)) {
        consumer_release(self);
        self = NULL;
    }
    if (!self)
        return client->host ? confirm_when_synced(client, command)
                            : confirm_after(client, command, client->connection->write_batches[SYNC_SETTLEMENTS]);
    bool is_local = self->ops == &local_consumer_ops;
    consumer_cancel(self);
    if (self->ops->is_remote)
        self->engine->binding->hooks->remote_cancelled(self);
    consumer_unbind(self);
    consumer_answer_opener(self, 0);
    uint64_t write_batch = self->write_batch;
    consumer_release_if_done(self);
    /* Between hosts, the reply must not overtake deliveries and outcomes that wait for the sync. */
    return is_local ? confirm_after(client, command, write_batch) : confirm_when_synced(client, command);
}
