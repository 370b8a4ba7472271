/* The binding folder's parts of the engine and of each consumer: subscriptions, and consumers that await a source. */
#ifndef QUEUE_BINDING_STATE_H
#define QUEUE_BINDING_STATE_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/barrier.h"

/* What later folders do for this one. queue/hooks.c fills it in. */
typedef struct {
    /* The kind of consumer that another host opens. */
    const consumer_ops_t *remote_consumer_ops;
    /* Make the consumer a proxy, which takes from the owner. */
    void (*bind_remote)(consumer_t *consumer, host_t *owner);
    /* The host of a remote consumer has closed it, and delivers no more of its prefetch. */
    void (*remote_cancelled)(consumer_t *consumer);
    /* This host has made a subscription with this queue. */
    void (*subscription_created)(const queue_t *queue);
} binding_hooks_t;

typedef struct binding_state {
    engine_t *engine;
    const binding_hooks_t *hooks;
    list_t unbound_consumers;
    engine_timer_t bind_timer;

    list_t subscriptions;
    zhashx_t *subscriptions_by_name;
    zhashx_t *subscriptions_by_key; /* the first of those that have one key */
    zhashx_t *topic_matches;
    struct {
        uint64_t replaced;
        uint64_t discarded; /* the messages that those held */
        uint64_t gaps;
    } subscription_counters;
} binding_state_t;

binding_state_t *binding_state_new(engine_t *engine, const binding_hooks_t *hooks);
/* Its lists and maps must be empty. */
void binding_state_destroy(binding_state_t *self);

/* While the opener of a subscription's consumer is unanswered. */
typedef struct {
    int64_t deadline_ms;
    engine_timer_t timer;
    barrier_t barrier; /* before it replaces a subscription */
} opening_t;

typedef struct consumer_binding {
    consumer_t *consumer;
    definition_t wants;
    list_t unbound_link;
    reply_address_t opener; /* awaits the answer of the queue's owner, or of the other hosts */
    opening_t opening;
    uint64_t awaited_by; /* the queue of the subscription that a restart kept for it, or 0 */
} consumer_binding_t;

#endif
