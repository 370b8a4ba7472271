#include "queue/admin/consumed.h"

#include "queue/binding/subscription.h"
#include "queue/delivery/state.h"
#include "queue/hosts/relay.h"

/* The topic follows this struct. */
typedef struct {
    reply_address_t reply_to;
} question_args_t;

static bool has_consumer(const queue_t *queue)
{
    return queue && !list_is_empty(&queue->delivery->consumers);
}

static bool has_subscriber_here(engine_t *engine, slice_t topic)
{
    const deque_t *subscriptions = subscriptions_of(engine, topic);
    for (uint32_t i = 0; i < subscriptions->count; i++)
        if (has_consumer((*DEQUE_AT(subscription_t *, subscriptions, i))->queue))
            return true;
    return false;
}

static bool comes_before(const host_t *first, const host_t *second)
{
    return memcmp(first->id.bytes, second->id.bytes, sizeof first->id.bytes) < 0;
}

/* The reachable owners of the topic's subscriptions are asked one at a time, in the order of their ids. */
static host_t *next_owner(engine_t *engine, slice_t topic, const host_t *asked)
{
    host_t *next = NULL;
    const deque_t *subscriptions = subscriptions_of(engine, topic);
    for (uint32_t i = 0; i < subscriptions->count; i++) {
        host_t *owner = host_owning(engine, slice_of((*DEQUE_AT(subscription_t *, subscriptions, i))->name));
        if (owner && owner->client && (!asked || comes_before(asked, owner)) && (!next || comes_before(owner, next)))
            next = owner;
    }
    return next;
}

static call_fn take_answer;

static void ask_next_owner(engine_t *engine, reply_address_t reply_to, slice_t topic, const host_t *asked)
{
    host_t *owner = next_owner(engine, topic, asked);
    if (!owner) {
        pack_bool(reply_now(engine, reply_to, 1), false);
        return;
    }
    buffer_t args = {0};
    buffer_append(&args, &(question_args_t){reply_to}, sizeof(question_args_t));
    buffer_append(&args, topic.data, topic.size);
    must_have(args.failed ? NULL : args.data);
    pack_str(host_call(owner, VERB_CONSUMED, 1, take_answer, buffer_slice(&args)), topic);
    buffer_free(&args);
}

static void take_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    reply_address_t reply_to = ARGS_AS(question_args_t, args).reply_to;
    if (err == ZJMS_OK && scan_bool(results))
        pack_bool(reply_now(host->engine, reply_to, 1), true);
    else
        ask_next_owner(host->engine, reply_to, ARGS_TAIL(question_args_t, args), host);
}

zjms_err_t handle_consumed(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    reply_address_t reply_to = reply_address_of(client, command);
    slice_t fields = scan_rest(&command->fields);
    slice_t name = scan_str(&command->fields);
    zjms_err_t err = command->fields.failed ? error_malformed() : name_check(name, false);
    if (err != ZJMS_OK)
        return err;
    if (name_is_queue(name)) {
        if (host_owning(engine, name))
            return relay_command(client, command, fields, host_owning(engine, name));
        pack_bool(reply_now(engine, reply_to, 1), has_consumer(queue_named(engine, name)));
        return ZJMS_OK;
    }
    const engine_driver_t *driver = &engine->driver;
    bool is_consumed = has_subscriber_here(engine, name) || (!client->host && driver->has_live_subscriber &&
                                                             driver->has_live_subscriber(driver->user, name));
    if (is_consumed || client->host)
        pack_bool(reply_now(engine, reply_to, 1), is_consumed);
    else
        ask_next_owner(engine, reply_to, name, NULL);
    return ZJMS_OK;
}
