#include "queue/binding/subscription.h"

#include "queue/backlog/drop_log.h"
#include "queue/binding/coverage.h"
#include "queue/binding/ownership.h"
#include "queue/binding/state.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/connection.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/relay.h"
#include "queue/hosts/state.h"

enum { TOPIC_MATCHES_LIMIT = 4096, RETURN_GRACE_MS = 30 * 1000 };

typedef struct {
    char *topic;
    deque_t subscriptions;
} topic_matches_t;

void subscriptions_forget_topic_matches(engine_t *engine)
{
    if (zhashx_size(engine->binding->topic_matches) == 0)
        return;
    zlistx_t *all = must_have(zhashx_values(engine->binding->topic_matches));
    zhashx_purge(engine->binding->topic_matches);
    for (topic_matches_t *subscribers = zlistx_first(all); subscribers; subscribers = zlistx_next(all)) {
        deque_free(&subscribers->subscriptions);
        free(subscribers->topic);
        free(subscribers);
    }
    zlistx_destroy(&all);
}

/* Newlines can separate the parts, since names have no control characters. The caller frees the result. */
static char *lookup_key(const subscription_key_t *key)
{
    buffer_t text = {0};
    buffer_printf(&text, "%d\n%s\n%s", key->is_durable, key->client_id ? key->client_id : "", key->name);
    return must_have(text.data);
}

static void put_first_with_key(subscription_t *self)
{
    zhashx_delete(self->engine->binding->subscriptions_by_key, self->lookup_key);
    zhashx_insert(self->engine->binding->subscriptions_by_key, self->lookup_key, self);
}

/*
 * Hosts that were cut off from each other may each have created a subscription with the same key. The lowest id wins,
 * whichever host has it now. But a pending one never wins over an accepted one, since it may yet be abandoned.
 */
static bool outranks(const subscription_t *self, const subscription_t *other)
{
    return self->is_pending != other->is_pending ? other->is_pending : strcmp(self->name, other->name) < 0;
}

static void index_add(subscription_t *self)
{
    self->lookup_key = lookup_key(&self->definition.key);
    subscription_t *first = zhashx_lookup(self->engine->binding->subscriptions_by_key, self->lookup_key);
    subscription_t **link = &first;
    while (*link && outranks(*link, self))
        link = &(*link)->next_with_key;
    self->next_with_key = *link;
    *link = self;
    put_first_with_key(first);
    zhashx_insert(self->engine->binding->subscriptions_by_name, self->name, self);
}

static void index_remove(subscription_t *self)
{
    subscription_t *first = zhashx_lookup(self->engine->binding->subscriptions_by_key, self->lookup_key);
    subscription_t **link = &first;
    while (*link != self)
        link = &(*link)->next_with_key;
    *link = self->next_with_key;
    zhashx_delete(self->engine->binding->subscriptions_by_key, self->lookup_key);
    if (first)
        put_first_with_key(first);
    zhashx_delete(self->engine->binding->subscriptions_by_name, self->name);
    free(self->lookup_key);
}

void subscription_set_pending(subscription_t *self, bool is_pending)
{
    index_remove(self);
    self->is_pending = is_pending;
    index_add(self);
    subscriptions_forget_topic_matches(self->engine);
}

subscription_t *subscription_new(engine_t *engine, const announcement_t *facts)
{
    subscription_t *self = NEW(subscription_t);
    self->engine = engine;
    self->name = text_copy(slice_of(facts->name));
    self->owner = facts->owner;
    self->is_pending = facts->is_pending;
    self->definition = (definition_t){
        .destination = text_copy(slice_of(facts->topic)),
        .selector = text_copy(slice_of(facts->selector)),
        .key = {text_copy(slice_of(facts->subscription_name)), text_copy(slice_of(facts->client_id)),
                facts->kind != SUBSCRIPTION_SHARED},
        .kind = facts->kind,
        .no_local = facts->no_local,
        .user = text_copy(slice_of(facts->user)),
    };
    /* If only a later version can read the selector, let every message through, so that none is lost. */
    if (selector_compile(slice_of(facts->selector), &self->selector) != ZJMS_OK)
        engine_warn(engine, "the selector of subscription %s is ignored: %s", facts->subscription_name,
                    zjms_error_detail());
    list_append(&engine->binding->subscriptions, &self->link);
    index_add(self);
    subscriptions_forget_topic_matches(engine);
    return self;
}

void subscription_destroy(subscription_t *self)
{
    if (self->queue)
        self->queue->subscription = NULL;
    timer_cancel(&self->engine->timers, &self->idle_timer);
    barrier_stop(&self->barrier);
    list_remove(&self->link);
    index_remove(self);
    subscriptions_forget_topic_matches(self->engine);
    selector_destroy(&self->selector);
    definition_free(&self->definition);
    free(self->name);
    free(self);
}

static void hold_as(queue_t *queue, const announcement_t *facts)
{
    queue->subscription = subscription_new(queue->engine, facts);
    queue->subscription->queue = queue;
    subscription_apply_policy(queue);
}

static void hold(queue_t *queue, const definition_t *definition)
{
    announcement_t facts = {.name = queue->name, .owner = queue->engine->config.host};
    definition_describe(definition, &facts);
    hold_as(queue, &facts);
}

void subscription_pack(buffer_t *out, const subscription_t *self)
{
    if (!self) {
        pack_nil(out);
        return;
    }
    pack_array(out, 5);
    pack_text(out, self->definition.key.client_id);
    definition_pack(out, &self->definition);
    coverage_pack(out, self);
}

void subscription_restore(queue_t *queue, scan_t *scan)
{
    if (scan_nil(scan))
        return;
    uint32_t unknown_fields = scan_fields(scan, 4);
    char *client_id = text_copy(scan_str_or_nil(scan));
    definition_t definition;
    definition_scan(scan, client_id, &definition);
    if (!scan->failed && definition.key.name)
        hold(queue, &definition);
    if (queue->subscription && unknown_fields > 0) {
        coverage_restore(queue->subscription, scan);
        unknown_fields--;
    }
    scan_skip(scan, unknown_fields);
    definition_free(&definition);
    free(client_id);
}

subscription_t *subscription_named(engine_t *engine, const char *name)
{
    return zhashx_lookup(engine->binding->subscriptions_by_name, name);
}

subscription_t *subscription_for_queue_name(engine_t *engine, slice_t name)
{
    const queue_t *queue = queue_named(engine, name);
    return map_find_text(engine->binding->subscriptions_by_name,
                         queue && queue->successor ? slice_of(queue->successor) : name);
}

void subscription_apply_policy(queue_t *queue)
{
    engine_t *engine = queue->engine;
    const subscription_t *self = name_is_queue(slice_of(queue->name)) ? NULL : subscription_named(engine, queue->name);
    if (!self)
        return;
    policy_t policy = engine->driver.policy(engine->driver.user, self->definition.destination);
    policy.auto_create = true;
    queue_set_policy(queue, policy);
}

subscription_t *subscription_find(engine_t *engine, const subscription_key_t *key)
{
    char *text = lookup_key(key);
    subscription_t *found = zhashx_lookup(engine->binding->subscriptions_by_key, text);
    free(text);
    return found;
}

host_t *subscription_owner(engine_t *engine, const subscription_key_t *key)
{
    const subscription_t *self = subscription_find(engine, key);
    return self && !self->queue ? host_open(engine, self->owner) : NULL;
}

const deque_t *subscriptions_of(engine_t *engine, slice_t topic)
{
    topic_matches_t *subscribers = map_find_text(engine->binding->topic_matches, topic);
    if (subscribers)
        return &subscribers->subscriptions;
    if (zhashx_size(engine->binding->topic_matches) >= TOPIC_MATCHES_LIMIT)
        subscriptions_forget_topic_matches(engine);
    subscribers = NEW(topic_matches_t);
    subscribers->topic = text_copy(topic);
    deque_t *found = &subscribers->subscriptions;
    LIST_EACH (subscription_t, self, &engine->binding->subscriptions, link)
        if (name_matches(slice_of(self->definition.destination), topic) &&
            zhashx_lookup(engine->binding->subscriptions_by_key, self->lookup_key) == self)
            *DEQUE_INSERT(subscription_t *, found, found->count) = self;
    zhashx_insert(engine->binding->topic_matches, subscribers->topic, subscribers);
    return found;
}

queue_t *subscription_route(subscription_t *self)
{
    queue_t *queue = queue_oldest(self->queue);
    if (!queue)
        queue_route(self->engine, slice_of(self->name), true, &queue);
    return queue;
}

uint64_t subscription_remove(subscription_t *self)
{
    queue_t *queue = self->queue;
    drop_log_flush(queue);
    queue_announce(queue, false);
    uint64_t ticket = queue->ticket;
    subscription_destroy(self);
    queue_delete(queue);
    return ticket;
}

zjms_err_t subscription_check_unused(const subscription_t *self, const char *purpose)
{
    const char *name = self->definition.key.name;
    if (!list_is_empty(&self->queue->delivery->consumers))
        return error_set(ZJMS_EBUSY, "subscription %s has a consumer, so it cannot be %s", name, purpose);
    return ZJMS_OK;
}

queue_t *subscription_create(engine_t *engine, const definition_t *definition)
{
    char name[NAME_BUFFER_SIZE];
    snprintf(name, sizeof name, NAME_SUBSCRIPTION "%s", uid_text(engine_unique_id(engine)).text);
    queue_t *queue = queue_new(engine, slice_of(name), ROLE_LOCAL);
    hold(queue, definition);
    engine->binding->hooks->subscription_created(queue);
    coverage_begin(queue->subscription);
    queue_announce(queue, true);
    return queue;
}

static bool needs_consumer(const subscription_t *self)
{
    return self->is_pending || !self->definition.key.is_durable;
}

static bool has_other_hosts(const engine_t *engine)
{
    LIST_EACH (host_t, host, &engine->hosts->members, link)
        if (!host->is_retired)
            return true;
    return false;
}

void engine_restore_subscription(engine_t *self, const announcement_t *announcement)
{
    uid128_t id = queue_subscription_id(slice_of(announcement->name));
    if (!announcement->exists || announcement->kind != SUBSCRIPTION_SHARED || uid_is_none(id) ||
        !announcement->subscription_name || queue_newest(self, slice_of(announcement->name)))
        return;
    queue_t *queue = NULL;
    LIST_EACH (consumer_t, consumer, &self->delivery->consumers, link) {
        if (consumer->delivery_log->is_cancelled || !uid_equals(consumer->delivery_log->subscription, id))
            continue;
        if (!queue) {
            queue = queue_new(self, slice_of(announcement->name), ROLE_LOCAL);
            hold_as(queue, announcement);
        }
        consumer->delivery_log->queue = queue->number;
        subscription_await(consumer, queue);
    }
}

static void remove_abandoned(subscription_t *self)
{
    if (self->queue->count > 0)
        queue_log_deletion(self->queue, "because it has no consumer left", "");
    subscription_remove(self);
}

static void end_if_abandoned(engine_timer_t *timer)
{
    subscription_t *self = CONTAINER_OF(timer, subscription_t, idle_timer);
    engine_t *engine = self->engine;
    if (!needs_consumer(self) || !list_is_empty(&self->queue->delivery->consumers) || self->awaited_consumers > 0)
        return;
    if (engine->now_ms < self->grace_end_ms && has_other_hosts(engine))
        timer_set(&engine->timers, timer, self->grace_end_ms, end_if_abandoned);
    else
        remove_abandoned(self);
}

void subscription_note_idle(subscription_t *self, bool may_return)
{
    engine_t *engine = self->engine;
    if (!needs_consumer(self))
        return;
    self->grace_end_ms = engine->now_ms + (may_return ? RETURN_GRACE_MS : 0);
    if (may_return)
        timer_set(&engine->timers, &self->idle_timer, engine->now_ms, end_if_abandoned);
    else
        end_if_abandoned(&self->idle_timer);
}

void subscription_note_last_left(subscription_t *self, consumer_t *consumer)
{
    engine_t *engine = self->engine;
    uint64_t queue = self->queue->number;
    subscription_note_idle(self, consumer->ops->is_remote && !consumer->is_cancelled);
    /* If a crash undid its end, it would be kept for the consumers that other hosts might have. */
    if (!queue_find(engine, queue) && has_other_hosts(engine))
        consumer_note_change(consumer);
}

void subscription_await(consumer_t *consumer, queue_t *queue)
{
    engine_t *engine = consumer->engine;
    const queue_t *before =
        consumer->binding->awaited_by != 0 ? queue_find(engine, consumer->binding->awaited_by) : NULL;
    consumer->binding->awaited_by = 0;
    if (before && before->subscription && --before->subscription->awaited_consumers == 0)
        timer_set(&engine->timers, &before->subscription->idle_timer, engine->now_ms, end_if_abandoned);
    if (queue && queue->subscription && !queue->subscription->definition.key.is_durable) {
        queue->subscription->awaited_consumers++;
        consumer->binding->awaited_by = queue->number;
    }
}

zjms_err_t subscription_delete(subscription_t *self, reply_address_t reply_to, bool wants_rows, const char *who)
{
    engine_t *engine = self->engine;
    zjms_err_t err = subscription_check_unused(self, "deleted");
    if (err != ZJMS_OK)
        return err;
    LIST_EACH (consumer_t, consumer, &engine->delivery->watched_consumers, watch_link)
        prefetch_poll_acks(consumer);
    if (self->queue->held > self->queue->delivery->redelivery_messages)
        return error_set(ZJMS_EBUSY, "subscription %s has messages that are not yet acknowledged or committed",
                         self->definition.key.name);
    queue_log_deletion(self->queue, "at the request of ", who);
    buffer_t *out = reply_when_announced(engine, subscription_remove(self), reply_to, wants_rows);
    if (wants_rows)
        pack_array(out, 0);
    return ZJMS_OK;
}

zjms_err_t handle_unsubscribe(client_t *client, command_t *command)
{
    slice_t fields = scan_rest(&command->fields);
    subscription_key_t key = {text_copy(scan_str(&command->fields)), client->connection->client_id, true};
    subscription_t *self = key.name ? subscription_find(client->engine, &key) : NULL;
    zjms_err_t err;
    if (!key.name)
        err = error_malformed();
    else if (!self)
        err = error_set(ZJMS_EDESTINATION, "there is no durable subscription %s for this client id", key.name);
    else if (ownership_check(client, self) != ZJMS_OK)
        err = ZJMS_ESECURITY;
    else if (self->queue)
        err = subscription_delete(self, reply_address_of(client, command), false, client_who(client));
    else
        err = relay_command(client, command, fields, host_open(client->engine, self->owner));
    free(key.name);
    return err;
}

void subscription_adopt(subscription_t *self, bool has_late_hosts)
{
    self->queue = queue_take_over(self->engine, slice_of(self->name));
    self->queue->subscription = self;
    coverage_adopt(self, has_late_hosts);
    queue_save(self->queue);
    queue_announce(self->queue, true);
    subscription_note_idle(self, true);
}

void subscription_describe(const queue_t *queue, announcement_t *announcement)
{
    const subscription_t *self =
        queue->subscription ? queue->subscription : subscription_named(queue->engine, queue->name);
    if (!self)
        return;
    definition_describe(&self->definition, announcement);
    announcement->is_pending = self->is_pending;
    announcement->has_late_hosts = !barrier_is_complete(&self->barrier);
    /* Other hosts learn only of what is stored. */
    announcement->needs_no_sync = !self->definition.key.is_durable && !self->is_pending &&
                                  engine_can_rely_on_logs(self->engine) && !has_other_hosts(self->engine);
}

const char *subscription_queue_name(engine_t *engine, const subscription_key_t *key)
{
    const subscription_t *self = subscription_find(engine, key);
    return self ? self->name : NULL;
}
