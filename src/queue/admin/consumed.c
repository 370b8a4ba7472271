/*
 * A queue's owner may not have heard yet of a consumer that has just opened on another host, or that is following the
 * queue to it. So the answer is no only once every reachable host has looked among its own consumers.
 */
#include "queue/admin/consumed.h"

#include "queue/binding/state.h"
#include "queue/delivery/consumer.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"

/* The destination follows this struct. */
typedef struct {
    reply_address_t reply_to;
    uid128_t last_in_turn;
} question_args_t;

static bool wants(const consumer_t *consumer, slice_t name)
{
    const char *source = consumer->binding->wants.destination;
    bool is_open = consumer_is_bound(consumer) || list_is_linked(&consumer->binding->unbound_link);
    return source && is_open && !consumer->is_cancelled && consumer->connection->client &&
           (name_is_queue(name) ? slice_is(name, source) : name_matches(slice_of(source), name));
}

static bool has_consumer_here(engine_t *engine, slice_t name)
{
    const queue_t *queue = name_is_queue(name) ? queue_named(engine, name) : NULL;
    if (queue && !list_is_empty(&queue->delivery->consumers))
        return true;
    LIST_EACH (const consumer_t, consumer, &engine->delivery->consumers, link)
        if (wants(consumer, name))
            return true;
    return false;
}

static bool comes_before(uid128_t first, uid128_t second)
{
    return memcmp(first.bytes, second.bytes, sizeof first.bytes) < 0;
}

/* Hosts take their turns in the order of their ids, which a change of members meanwhile cannot upset. */
static host_t *next_host(engine_t *engine, uid128_t after)
{
    host_t *next = NULL;
    LIST_EACH (host_t, host, &engine->hosts->members, link)
        if (host->client && comes_before(after, host->id) && (!next || comes_before(host->id, next->id)))
            next = host;
    return next;
}

static call_fn take_answer;

static void ask(host_t *host, question_args_t question, slice_t name)
{
    buffer_t args = {0};
    buffer_append(&args, &question, sizeof question);
    buffer_append(&args, name.data, name.size);
    must_have(args.failed ? NULL : args.data);
    pack_str(host_call(host, VERB_CONSUMED, 1, take_answer, buffer_slice(&args)), name);
    buffer_free(&args);
}

static void ask_next_host(engine_t *engine, question_args_t question, slice_t name)
{
    host_t *host = next_host(engine, question.last_in_turn);
    if (host)
        ask(host, (question_args_t){question.reply_to, host->id}, name);
    else
        pack_bool(reply_now(engine, question.reply_to, 1), false);
}

static void take_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    question_args_t question = ARGS_AS(question_args_t, args);
    if (err == ZJMS_OK && scan_bool(results))
        pack_bool(reply_now(host->engine, question.reply_to, 1), true);
    else
        ask_next_host(host->engine, question, ARGS_TAIL(question_args_t, args));
}

static bool has_live_subscriber(const engine_driver_t *driver, slice_t name)
{
    return name_is_topic(name) && driver->has_live_subscriber && driver->has_live_subscriber(driver->user, name);
}

zjms_err_t handle_consumed(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    question_args_t question = {.reply_to = reply_address_of(client, command)};
    slice_t name = scan_str(&command->fields);
    zjms_err_t err = command->fields.failed ? error_malformed() : name_check(name, false);
    if (err != ZJMS_OK)
        return err;
    host_t *owner = name_is_queue(name) && !client->host ? host_owning(engine, name) : NULL;
    if (owner && !owner->client)
        return error_set(ZJMS_EUNREACHABLE, "%.*s is on host %s, which is cut off", SLICE_ARGS(name), owner->label);
    bool is_consumed = has_consumer_here(engine, name) || (!client->host && has_live_subscriber(&engine->driver, name));
    if (is_consumed || client->host)
        pack_bool(reply_now(engine, question.reply_to, 1), is_consumed);
    else if (owner)
        ask(owner, question, name);
    else
        ask_next_host(engine, question, name);
    return ZJMS_OK;
}
