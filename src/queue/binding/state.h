/* The binding folder's parts of the engine and of each consumer: subscriptions, and consumers that await a source. */
#ifndef QUEUE_BINDING_STATE_H
#define QUEUE_BINDING_STATE_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/barrier.h"

/* What later folders do for this one. queue/hooks.c fills it in. */
typedef struct {
    /* These are the operations of a consumer that another host opens. */
    const consumer_ops_t *remote_consumer_ops;
    /* Make the consumer a proxy, which takes its messages from the owner. */
    void (*bind_remote)(consumer_t *consumer, host_t *owner);
    /* A remote consumer's host has closed it, and will deliver no more of its prefetch. */
    void (*remote_cancelled)(consumer_t *consumer);
    /* This host has created a subscription with this queue. */
    void (*subscription_created)(const queue_t *queue);
} binding_hooks_t;

typedef struct binding_state {
    engine_t *engine;
    const binding_hooks_t *hooks;
    list_t unbound_consumers;
    engine_timer_t bind_timer;

    list_t subscriptions;
    zhashx_t *subscriptions_by_name;
    zhashx_t *subscriptions_by_key; /* This maps each key to the first subscription that has it. */
    zhashx_t *topic_matches;
    struct {
        uint64_t replaced;
        uint64_t discarded; /* This counts the messages that the replaced subscriptions held. */
        uint64_t gaps;
    } subscription_counters;
} binding_state_t;

binding_state_t *binding_state_new(engine_t *engine, const binding_hooks_t *hooks);
/* Its lists and maps must be empty. */
void binding_state_destroy(binding_state_t *self);

/* This state is used while the VERB_CONSUME for a subscription is unanswered. */
typedef struct {
    int64_t deadline_ms;
    engine_timer_t timer;
    barrier_t barrier; /* This checks that every host is reachable before a subscription is replaced. */
} opening_t;

typedef struct consumer_binding {
    consumer_t *consumer;
    definition_t wants;
    list_t unbound_link;
    reply_address_t opener; /* This VERB_CONSUME waits for the queue's owner, or for the other hosts. */
    opening_t opening;
    /* After a restart, this numbers the subscription queue that is kept for the consumer, or is 0. */
    uint64_t awaited_by;
} consumer_binding_t;

#endif
