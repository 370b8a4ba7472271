/* The delivery folder's parts of the engine and of each queue: connections, consumers and what they hold. */
#ifndef QUEUE_DELIVERY_STATE_H
#define QUEUE_DELIVERY_STATE_H

#include "queue/core/core.h"

/* This identifies a consumer throughout the cluster, across restarts and moves. */
typedef struct {
    uid128_t host;
    uid128_t connection;
    uint64_t number;
} consumer_id_t;

/* This says whether a consumer that has left its queue still exists. */
typedef enum { PRESENCE_EXISTS, PRESENCE_GONE, PRESENCE_ASKED, PRESENCE_UNREACHABLE } presence_t;

/* What later folders do for this one. queue/hooks.c fills it in. */
typedef struct {
    /* Make and free the parts that later folders own. */
    void (*connection_new)(connection_t *connection);
    void (*connection_destroy)(connection_t *connection);
    void (*consumer_new)(consumer_t *consumer);
    void (*consumer_destroy)(consumer_t *consumer);

    /* The connection's socket has gone. */
    void (*connection_detached)(connection_t *connection);
    void (*consumer_joined)(consumer_t *consumer);
    /* `queue` is the queue that the consumer has left, or NULL. */
    void (*consumer_unbound)(consumer_t *consumer, queue_t *queue);
    /* The consumer is about to be ended with this error. */
    void (*consumer_ending)(consumer_t *consumer, zjms_err_t err);
    /* The consumer's prefetch was taken back. */
    void (*consumer_recalled)(consumer_t *consumer);
    /* Return whether the consumer must get nothing for now, since an earlier message is still on its way. */
    bool (*consumer_is_paused)(consumer_t *consumer);
    /* After PRESENCE_ASKED, affinity_take_answer is called with the same `question`. */
    presence_t (*consumer_presence)(queue_t *queue, const consumer_id_t *id, uint64_t question);

    /* This starts each round of work of a local queue. It returns false if deliveries must wait. */
    bool (*before_delivery)(queue_t *queue);
    /*
     * Return whether the queue has accepted messages that consumers cannot see yet. The queue is woken when that ends.
     */
    bool (*queue_awaits_messages)(const queue_t *queue);
} delivery_hooks_t;

typedef struct delivery_state {
    engine_t *engine;
    const delivery_hooks_t *hooks;
    zhashx_t *connections;
    list_t absent_connections;
    list_t consumers;
    uint64_t consumer_count;
    uint32_t awaited_borrowers; /* This many consumers have `pauses_loans`. */
    list_t watched_consumers;
    engine_timer_t watch_timer;
    uint32_t watched_count; /* So many were polled the last time. */
    uint32_t keys_read;     /* So many sort keys were read to offer messages since the engine's round of work began. */
    uint64_t range_count;
    uint64_t job_count;
    list_t idle_groups;
    uint32_t idle_group_count;
} delivery_state_t;

delivery_state_t *delivery_state_new(engine_t *engine, const delivery_hooks_t *hooks);
/* Its lists and maps must be empty. */
void delivery_state_destroy(delivery_state_t *self);

typedef struct queue_delivery {
    list_t consumers;
    list_t cursors;
    list_t unindexed_cursors;
    list_t awake_cursors;
    list_t indexes;
    list_t jobs;
    struct replacement *replacement; /* This is NULL unless it has a last_value_key and messages. */

    uint32_t awaited_consumers; /* See network_consumer_restore. */

    zhashx_t *groups;
    uint64_t redelivery_count;

    /* Each message uses the fields above. It seldom needs those below. */
    list_t redeliveries;
    deque_t redeliveries_by_position;
    uint64_t redelivery_messages; /* This counts the messages in `redeliveries`. */

    list_t group_owners;
    ranges_t blocked;       /* These positions wait for a message group to become free. */
    bool are_groups_frozen; /* No consumer is given a message group that has no owner. */
    uint64_t replaced;      /* This counts the messages that a newer one with their key has replaced. */
} queue_delivery_t;

queue_delivery_t *queue_delivery_new(void);
/* Its lists must be empty. */
void queue_delivery_destroy(queue_delivery_t *self);

#endif
