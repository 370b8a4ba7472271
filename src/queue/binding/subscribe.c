#include "queue/binding/subscribe.h"

#include "queue/backlog/drop_log.h"
#include "queue/binding/consume.h"
#include "queue/binding/coverage.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/delivery/prefetch.h"
#include "queue/hosts/barrier.h"
#include "queue/hosts/host.h"

/* An owner that waited until the same deadline may still need time to tell the directory. */
enum { OWNER_GRACE_MS = 3000 };

static subscription_t *subscription_of_consumer(const consumer_t *consumer)
{
    return subscription_find(consumer->engine, &consumer->binding->wants.key);
}

void subscribe_begin(consumer_t *consumer)
{
    consumer->binding->opening.deadline_ms = time_after(consumer->engine->now_ms, consumer->binding->wants.wait_ms);
}

void subscribe_end(consumer_t *consumer)
{
    timer_cancel(&consumer->engine->timers, &consumer->binding->opening.timer);
    barrier_stop(&consumer->binding->opening.barrier);
    consumer->binding->wants.intent = consumer->binding->wants.key.is_durable ? INTENT_RESUME : INTENT_REPLACE;
}

zjms_err_t subscribe_evict_stale(consumer_t *consumer)
{
    const definition_t *wanted = &consumer->binding->wants;
    if (!wanted->key.name || wanted->kind != SUBSCRIPTION_DURABLE)
        return ZJMS_OK;
    LIST_EACH (consumer_t, other, &consumer->engine->delivery->consumers, link) {
        bool is_active = consumer_is_bound(other) || list_is_linked(&other->binding->unbound_link);
        if (!is_active || other->binding->wants.kind != SUBSCRIPTION_DURABLE ||
            !subscription_keys_equal(&other->binding->wants.key, &wanted->key))
            continue;
        if (other->connection == consumer->connection)
            return error_set(ZJMS_EBUSY, "durable subscription %s has a consumer already", wanted->key.name);
        consumer_end(
            other, error_set(ZJMS_ECLIENTID, "another connection has taken over client id %s", wanted->key.client_id));
    }
    return ZJMS_OK;
}

static zjms_err_t error_different(const subscription_t *existing, const definition_t *wanted)
{
    buffer_t text = {0};
    if (existing->queue) {
        prefetch_flush_queue_acks(existing->queue);
        buffer_printf(&text, "holds %" PRIu64 " message%s", existing->queue->count,
                      existing->queue->count == 1 ? "" : "s");
    } else {
        buffer_printf(&text, "holds an unknown number of messages on host %s, which is cut off",
                      host_open(existing->engine, existing->owner)->label);
    }
    buffer_printf(&text, ", and ");
    definition_explain_difference(&existing->definition, wanted, &text);
    error_record(0, "subscription %.100s %.*s", wanted->key.name, SLICE_ARGS(buffer_slice(&text)));
    buffer_free(&text);
    return ZJMS_EEXISTS;
}

/* Check whether an existing subscription that differs from the wanted one may be replaced. */
static zjms_err_t check_intent(const subscription_t *existing, const definition_t *wanted)
{
    if (wanted->intent == INTENT_RESUME)
        return error_set(ZJMS_EDESTINATION, "subscription %s was replaced by a different one", wanted->key.name);
    if (wanted->intent == INTENT_KEEP)
        return error_different(existing, wanted);
    if (wanted->intent == INTENT_REPLACE && existing->definition.kind != wanted->kind)
        return error_set(ZJMS_EEXISTS, "%s is %s durable subscription already; unsubscribe it, or use another name",
                         wanted->key.name, wanted->kind == SUBSCRIPTION_DURABLE ? "a shared" : "an unshared");
    return ZJMS_OK;
}

static void bind_when_complete(barrier_t *barrier, const host_t *answered)
{
    (void)answered;
    if (barrier_is_complete(barrier))
        consumers_bind_soon(barrier->engine);
}

/* Do not discard a subscription's messages until it is known that its replacement can be created. */
static bool may_replace_now(consumer_t *consumer)
{
    barrier_t *barrier = &consumer->binding->opening.barrier;
    if (!barrier->engine && coverage_must_be_whole(consumer->engine, &consumer->binding->wants)) {
        barrier_start(barrier, consumer->engine, NULL, bind_when_complete);
        barrier_add_everyone(barrier);
    }
    return barrier_is_complete(barrier);
}

static void discard_for(subscription_t *existing, const definition_t *wanted, const char *who)
{
    engine_t *engine = existing->engine;
    const char *client_id = wanted->key.client_id;
    error_different(existing, wanted);
    engine_warn(engine, "a consumer%s%.100s replaces a subscription, and its messages are discarded: %s",
                client_id ? " with client id " : "", client_id ? client_id : "", zjms_error_detail());
    queue_log_deletion(existing->queue, "to be replaced at the request of ", who);
    engine->binding->subscription_counters.replaced++;
    engine->binding->subscription_counters.discarded += existing->queue->count;
    subscription_remove(existing);
}

zjms_err_t subscribe_attach(consumer_t *consumer, queue_t **queue_p)
{
    engine_t *engine = consumer->engine;
    const definition_t *wanted = &consumer->binding->wants;
    subscription_t *existing = subscription_of_consumer(consumer);
    *queue_p = NULL;
    if (existing && definition_is_same(&existing->definition, wanted)) {
        timer_cancel(&engine->timers, &existing->idle_timer);
        *queue_p = existing->queue;
        return ZJMS_OK;
    }
    /* A remote consumer's host retries until its own directory says what became of the subscription. */
    if (!existing && wanted->intent == INTENT_RESUME)
        return error_set(consumer->ops->is_remote ? ZJMS_EUNREACHABLE : ZJMS_EDESTINATION,
                         "subscription %s was deleted", wanted->key.name);
    zjms_err_t err = existing ? check_intent(existing, wanted) : queue_check_count(engine);
    if (err == ZJMS_OK && existing)
        err = subscription_check_unused(existing, "given another topic or selector");
    if (err != ZJMS_OK || (existing && !may_replace_now(consumer)))
        return err;
    barrier_stop(&consumer->binding->opening.barrier);
    if (existing)
        discard_for(existing, wanted, client_who(consumer->connection->client));
    *queue_p = subscription_create(engine, wanted);
    return ZJMS_OK;
}

/* An existing subscription can be resumed without any other host. */
static bool can_resume(const consumer_t *consumer)
{
    const subscription_t *existing = subscription_of_consumer(consumer);
    return existing && !existing->is_pending && definition_is_same(&existing->definition, &consumer->binding->wants);
}

bool subscribe_is_overdue(const consumer_t *consumer)
{
    return consumer->binding->wants.key.name && consumer->binding->opener.request != 0 &&
           consumer->engine->now_ms >= consumer->binding->opening.deadline_ms && !can_resume(consumer);
}

static zjms_err_t error_overdue(const consumer_t *consumer, const subscription_t *existing)
{
    const char *name = consumer->binding->wants.key.name;
    if (!existing || !existing->queue)
        return error_set(ZJMS_EUNREACHABLE, "subscription %.100s cannot be made or changed: %s%s does not answer", name,
                         existing ? "host " : "the host that had it",
                         existing ? host_open(consumer->engine, existing->owner)->label : "");
    buffer_t causes = {0};
    barrier_explain(consumer->queue ? &existing->barrier : &consumer->binding->opening.barrier, &causes);
    error_record(
        0,
        "durable subscription %.100s was not %s, since every host must confirm it, but %.*s; try again, retire a "
        "host that is gone, or set require_all_hosts = false",
        name, consumer->queue ? "made" : "replaced", SLICE_ARGS(buffer_slice(&causes)));
    buffer_free(&causes);
    return ZJMS_EUNREACHABLE;
}

static bool is_proxy(const consumer_t *consumer)
{
    return consumer_is_bound(consumer) && !consumer->queue;
}

static void refuse_opener(consumer_t *consumer, zjms_err_t err)
{
    /* Cancel the consumer, so that a pending subscription does not wait for it to come back. */
    consumer_cancel(consumer);
    consumer_refuse_opener(consumer, err);
}

/* If the owner is cut off, return the error that it would have given. */
static zjms_err_t check_without_owner(const consumer_t *consumer, const subscription_t *existing)
{
    bool is_cut_off = existing && !existing->queue && !host_open(consumer->engine, existing->owner)->client;
    return is_cut_off && !definition_is_same(&existing->definition, &consumer->binding->wants)
               ? check_intent(existing, &consumer->binding->wants)
               : ZJMS_OK;
}

static void judge_opener(engine_timer_t *timer)
{
    consumer_t *consumer = CONTAINER_OF(timer, consumer_binding_t, opening.timer)->consumer;
    engine_t *engine = consumer->engine;
    subscription_t *existing = subscription_of_consumer(consumer);
    int64_t deadline_ms = time_after(consumer->binding->opening.deadline_ms, is_proxy(consumer) ? OWNER_GRACE_MS : 0);
    zjms_err_t err = check_without_owner(consumer, existing);
    if (err != ZJMS_OK)
        refuse_opener(consumer, err);
    else if (engine->now_ms < deadline_ms)
        timer_set(&engine->timers, timer, deadline_ms, judge_opener);
    else if (can_resume(consumer))
        consumer_answer_opener(consumer, 0);
    else if (consumer->queue && consumer->queue->subscription &&
             !coverage_must_be_whole(engine, &consumer->binding->wants))
        coverage_accept(consumer->queue->subscription);
    else
        refuse_opener(consumer, error_overdue(consumer, existing));
}

void subscribe_review(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    const queue_t *queue = consumer->queue;
    if (!consumer->binding->wants.key.name || consumer->binding->opener.request == 0)
        consumer_answer_opener(consumer, 0);
    else if (queue ? !queue->subscription->is_pending : !is_proxy(consumer) && can_resume(consumer))
        consumer_answer_opener(consumer, queue ? queue->ticket : 0);
    else
        timer_set(&engine->timers, &consumer->binding->opening.timer, engine->now_ms, judge_opener);
}
