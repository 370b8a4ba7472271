#include "queue/cluster/proxy_consumer.h"

#include "queue/binding/consume.h"
#include "queue/binding/state.h"
#include "queue/binding/subscribe.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/forward_wait.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_import.h"
#include "queue/delivery/local_consumer.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"
#include "queue/hosts/relay.h"

/* After a host says that it is not the owner, wait this long for the directories to agree. */
enum { DISAGREEMENT_MS = 20 };

static const consumer_ops_t proxy_consumer_ops;
static void proxy_pull(consumer_t *consumer);

static consumer_t *scan_proxy(const host_t *owner_host, scan_t *scan)
{
    return map_find_number(owner_host->cluster.proxies, scan_uint(scan));
}

static void refuse(consumer_t *consumer, zjms_err_t err)
{
    engine_t *engine = consumer->engine;
    if (err == ZJMS_EUNREACHABLE && !subscribe_is_overdue(consumer)) {
        consumer_rebind(consumer, engine->now_ms + DISAGREEMENT_MS);
    } else if (consumer->binding->opener.request != 0) {
        consumer_refuse_opener(consumer, err);
    } else {
        consumer_end(consumer, err);
    }
}

static void opened(host_t *owner_host, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
    consumer_t *consumer = map_find_number(owner_host->cluster.proxies, ARGS_AS(uint64_t, args));
    if (consumer && err != ZJMS_OK)
        refuse(consumer, err);
    else if (consumer)
        consumer_answer_opener(consumer, 0);
}

void proxy_start(consumer_t *consumer, host_t *owner_host)
{
    proxy_t *self = &consumer->cluster->proxy;
    *self = (proxy_t){.owner_host = owner_host, .number = engine_serial(consumer->engine), .base = consumer->delivered};
    consumer_set_ops(consumer, &proxy_consumer_ops);
    zhashx_insert(owner_host->cluster.proxies, &self->number, consumer);
    if (consumer->binding->wants.key.name)
        host_act_as(owner_host, consumer->binding->wants.key.client_id, client_who(consumer->connection->client));
    buffer_t *out = host_call(owner_host, VERB_CONSUME, 5, opened, ARGS(uint64_t, self->number));
    pack_uint(out, self->number);
    pack_uint(out, consumer->mode == CONSUME_PULLED ? CONSUME_PULLED : CONSUME_CLIENT);
    definition_pack(out, &consumer->binding->wants);
    out = host_send(owner_host, HOST_IDENTIFY, 3);
    pack_uint(out, self->number);
    pack_uid(out, consumer->id.connection);
    pack_uint(out, consumer->id.number);
    for (uint32_t i = 0; i < consumer->unacked.list.count; i++)
        remote_ack_tell_holding(owner_host, self->number, delivery_ranges_at(&consumer->unacked, i));
    proxy_report(consumer);
}

void proxy_forget(consumer_t *consumer)
{
    proxy_t *self = &consumer->cluster->proxy;
    if (!self->owner_host)
        return;
    zhashx_delete(self->owner_host->cluster.proxies, &self->number);
    consumer_set_ops(consumer, &local_consumer_ops);
    /* It was paused only because it could not take this owner's messages, and its client will not ask again. */
    if (self->is_throttled)
        consumer_set_asleep(consumer, false);
    *self = (proxy_t){0};
}

static void proxy_unbind(consumer_t *consumer)
{
    proxy_t *self = &consumer->cluster->proxy;
    prefetch_recall(consumer);
    if (self->owner_host->client)
        pack_uint(host_send(self->owner_host, VERB_CANCEL, 1), self->number);
    proxy_forget(consumer);
}

static void send_report(consumer_t *consumer)
{
    proxy_t *self = &consumer->cluster->proxy;
    self->reported_delivered = consumer->delivered - self->base;
    self->reported_waiting = prefetch_is_waiting(consumer);
    buffer_t *out = host_send(self->owner_host, HOST_REPORT, 4);
    pack_uint(out, self->number);
    pack_uint(out, self->epoch);
    pack_uint(out, self->reported_delivered);
    pack_bool(out, self->reported_waiting);
}

/*
 * Return whether the consumer can take messages from the owner now. Its delivery log must have space, and can refer
 * only to a queue that is stored. No message may overtake an earlier one.
 */
static bool can_take_loan(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    return log_ring_has_space(consumer) &&
           engine_is_synced(engine, consumer->cluster->proxy.owner_host->cluster.newest_remote_ack_write_batch) &&
           !engine->is_stopping && !consumer->is_recalling && !consumer->connection->client->is_congested &&
           engine->delivery->awaited_borrowers == 0 && !unacked_import_is_awaited_by(consumer);
}

void proxy_report(consumer_t *consumer)
{
    proxy_t *self = &consumer->cluster->proxy;
    if (!self->owner_host || !self->owner_host->client)
        return;
    if (self->is_throttled && can_take_loan(consumer)) {
        self->is_throttled = false;
        consumer_set_asleep(consumer, false);
        if (consumer->pull.reply_to.request != 0)
            proxy_pull(consumer);
    }
    if (self->is_throttled)
        prefetch_watch(consumer);
    bool is_idle = consumer->prefetched.count == 0 && prefetch_is_waiting(consumer);
    for (int tries = 0; !is_idle && tries < 2 && !prefetch_ask_for_flow_request(consumer); tries++)
        prefetch_poll_acks(consumer);
    if (self->reported_delivered != consumer->delivered - self->base ||
        self->reported_waiting != prefetch_is_waiting(consumer))
        send_report(consumer);
}

void proxy_note_recalled(consumer_t *consumer)
{
    proxy_t *self = &consumer->cluster->proxy;
    /* It may have given back messages that it had from a former owner. */
    consumer->cluster->has_all_expected = false;
    if (!self->owner_host || !self->owner_host->client)
        return;
    /* A network client's answer may have taken back deliveries from before this proxy began. */
    self->base = MIN(self->base, consumer->delivered);
    self->epoch++;
    send_report(consumer);
    proxy_report(consumer);
}

typedef struct {
    uint64_t number;
    uint64_t request;
    uint16_t epoch;
} pull_args_t;

static void pulled(host_t *owner_host, slice_t args, zjms_err_t err, scan_t *results)
{
    pull_args_t pull = ARGS_AS(pull_args_t, args);
    consumer_t *consumer = map_find_number(owner_host->cluster.proxies, pull.number);
    if (!consumer || consumer->pull.reply_to.request != pull.request || consumer->cluster->proxy.is_throttled)
        return;
    /*
     * Any message that the pull found would have answered it already. So it was either delivered by now, or was dropped
     * with an old epoch, and in that case pull again.
     */
    bool has_found = err == ZJMS_OK && scan_bool(results);
    if (has_found && consumer->is_recalling)
        consumer->cluster->proxy.is_throttled = true; /* It pulls again once its client has answered. */
    else if (has_found && consumer->cluster->proxy.epoch != pull.epoch)
        proxy_pull(consumer);
    else
        pull_answer(consumer, false);
}

static void proxy_pull(consumer_t *consumer)
{
    proxy_t *self = &consumer->cluster->proxy;
    int64_t deadline_ms = consumer->pull.deadline_ms;
    self->is_pull_held = false;
    buffer_t *out = host_call(self->owner_host, VERB_PULL, 2, pulled,
                              ARGS(pull_args_t, self->number, consumer->pull.reply_to.request, self->epoch));
    pack_uint(out, self->number);
    pack_int(out, deadline_ms == NEVER ? ZJMS_FOREVER : MAX(deadline_ms - consumer->engine->now_ms, 0));
}

typedef struct {
    host_t *owner_host;
    uint64_t number;
    reply_address_t reply_to;
} question_args_t;

/* Neither a pull nor VERB_DRAINED may overlook the messages that this host has yet to forward to the owner. */
static void ask_after_forwarding(const consumer_t *consumer, forward_stage_t stage, on_sync_fn *ask,
                                 reply_address_t reply_to)
{
    const proxy_t *self = &consumer->cluster->proxy;
    const definition_t *wants = &consumer->binding->wants;
    const char *subscription = wants->key.name ? subscription_queue_name(consumer->engine, &wants->key) : NULL;
    forward_wait(consumer->engine, slice_of(subscription ? subscription : wants->destination), stage, ask,
                 ARGS(question_args_t, self->owner_host, self->number, reply_to));
}

/* Returns NULL if the proxy has ended meanwhile. */
static consumer_t *asker_of(question_args_t question)
{
    return map_find_number(question.owner_host->cluster.proxies, question.number);
}

static void send_held_pull(engine_t *engine, slice_t args)
{
    (void)engine;
    question_args_t question = ARGS_AS(question_args_t, args);
    consumer_t *consumer = asker_of(question);
    if (consumer && consumer->cluster->proxy.is_pull_held &&
        consumer->pull.reply_to.request == question.reply_to.request)
        proxy_pull(consumer);
}

static void pull_after_forwarding(consumer_t *consumer)
{
    consumer->cluster->proxy.is_pull_held = true;
    ask_after_forwarding(consumer, UNTIL_SENT, send_held_pull, consumer->pull.reply_to);
}

static bool report_and_check(consumer_t *consumer)
{
    proxy_report(consumer);
    return consumer->cluster->proxy.is_throttled;
}

static bool has_owner_host(const consumer_t *consumer)
{
    return consumer->cluster->proxy.owner_host != NULL;
}

/* It has no `deliver`, since it joins no queue here. Its messages arrive through handle_remote_delivery. */
static const consumer_ops_t proxy_consumer_ops = {
    .window_ms = LOCAL_WINDOW_MS,
    .recall = prefetch_take_back,
    .report = report_and_check,
    .pull = pull_after_forwarding,
    .reply = reply_now,
    .is_bound = has_owner_host,
    .unbind = proxy_unbind,
};

static void send_drained(engine_t *engine, slice_t args)
{
    question_args_t question = ARGS_AS(question_args_t, args);
    consumer_t *consumer = asker_of(question);
    /* It has left that owner without the messages, so it is not drained. */
    if (!consumer) {
        pack_bool(reply_now(engine, question.reply_to, 1), false);
        return;
    }
    buffer_t fields = {0};
    prefetch_flush_acks(consumer);
    proxy_report(consumer);
    pack_uint(&fields, question.number);
    remote_ack_pack_unacked(&fields, question.owner_host, &consumer->unacked);
    relay_ask(question.owner_host, question.reply_to, NULL, VERB_DRAINED, buffer_slice(&fields));
    buffer_free(&fields);
}

void proxy_ask_drained(consumer_t *consumer, reply_address_t reply_to)
{
    ask_after_forwarding(consumer, UNTIL_STORED, send_drained, reply_to);
}

zjms_err_t handle_remote_delivery(client_t *client, command_t *command)
{
    scan_t *fields = &command->fields;
    consumer_t *consumer = scan_proxy(client->host, fields);
    uint64_t epoch = scan_uint(fields);
    uint64_t number = scan_uint(fields);
    /* Treat every message as persistent: its outcome must survive a restart here, since the owner's copy does. */
    delivery_range_t range = {.persistent = true, .position = scan_uint_up_to(fields, level_start(LEVEL_DELAYED) - 1)};
    range.delivery_count = (uint16_t)scan_uint_up_to(fields, MARK_MAX);
    batch_t batch;
    if (!batch_scan(fields, &batch))
        return error_malformed();
    if (!consumer || consumer->cluster->proxy.epoch != epoch)
        return ZJMS_OK;
    prefetch_poll_acks(consumer);
    queue_t *queue = remote_ack_open(client->host, number);
    if (!can_take_loan(consumer)) {
        consumer->cluster->proxy.is_throttled = true;
        consumer_set_asleep(consumer, true);
        prefetch_recall(consumer);
        return ZJMS_OK;
    }
    batch_shift_clock(&batch, client->host->clock.offset_ms);
    range.queue = queue->number;
    range.count = batch.count;
    range.expires_ms = batch.expires_ms;
    prefetch_send(consumer, &range, &batch);
    pull_answer(consumer, true);
    proxy_report(consumer);
    return ZJMS_OK;
}

zjms_err_t handle_recall(client_t *client, command_t *command)
{
    consumer_t *consumer = scan_proxy(client->host, &command->fields);
    if (!consumer || consumer->cluster->proxy.epoch != scan_uint(&command->fields))
        return ZJMS_OK;
    prefetch_poll_acks(consumer);
    /* Pause only if there is prefetch to take back. Otherwise nothing would wake a waiting client to ask again. */
    if (consumer->prefetched.count > 0)
        prefetch_recall_and_pause(consumer);
    else
        prefetch_recall(consumer);
    return ZJMS_OK;
}

zjms_err_t handle_ended(client_t *client, command_t *command)
{
    consumer_t *consumer = scan_proxy(client->host, &command->fields);
    zjms_err_t err = reply_scan(&command->fields);
    if (consumer && err != ZJMS_OK)
        refuse(consumer, err);
    return ZJMS_OK;
}
