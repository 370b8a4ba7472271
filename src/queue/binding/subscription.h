/* Keeps the stored subscriptions of this host and the others. Each one is a queue that a topic feeds. */
#ifndef QUEUE_BINDING_SUBSCRIPTION_H
#define QUEUE_BINDING_SUBSCRIPTION_H

#include "queue/backlog/queue.h"
#include "queue/hosts/barrier.h"
#include "selector/selector.h"

struct subscription {
    engine_t *engine;
    list_t link;
    char *name; /* This is the name of its queue, which is the same on every host. */
    definition_t definition;
    selector_t *selector;
    uid128_t owner;
    queue_t *queue; /* This is NULL if another host owns it. */
    char *lookup_key;
    subscription_t *next_with_key;

    /* See coverage.h. */
    bool is_pending;
    bool has_gap;
    barrier_t barrier;

    /* These apply to a pending or non-durable subscription that has no consumer. */
    engine_timer_t idle_timer;
    int64_t grace_end_ms;       /* Another host's consumer may return until then. */
    uint32_t awaited_consumers; /* This many local consumers have yet to return after a restart. */
};

/* Add a subscription that the directory has announced. It has no queue here. */
subscription_t *subscription_new(engine_t *engine, const announcement_t *facts);
/* Take over the subscription from a retired host. */
void subscription_adopt(subscription_t *self, bool has_late_hosts);
void subscription_describe(const queue_t *queue, announcement_t *announcement);
const char *subscription_queue_name(engine_t *engine, const subscription_key_t *key);
subscription_t *subscription_named(engine_t *engine, const char *name);
subscription_t *subscription_find(engine_t *engine, const subscription_key_t *key);
/* Return the subscription whose queue has this name, or the one that the queue was merged into, or NULL. */
subscription_t *subscription_for_queue_name(engine_t *engine, slice_t name);
/* Return the other host that owns the subscription, or NULL. */
host_t *subscription_owner(engine_t *engine, const subscription_key_t *key);
/* Create and announce a subscription on this host, and return its queue. */
queue_t *subscription_create(engine_t *engine, const definition_t *definition);
void subscription_set_pending(subscription_t *self, bool is_pending);
/* Fail with ZJMS_EBUSY if the subscription has a consumer. `purpose` completes "so it cannot be ..." in the error. */
zjms_err_t subscription_check_unused(const subscription_t *self, const char *purpose);
/* Delete this host's subscription with its messages, and return the ticket of the announcement. */
uint64_t subscription_remove(subscription_t *self);
/* Note that the last consumer has left. `may_return` means that it may only have lost its link. */
void subscription_note_idle(subscription_t *self, bool may_return);
/* The same, for this consumer. Its close may then have to wait for the store. */
void subscription_note_last_left(subscription_t *self, consumer_t *consumer);
/* After a restart, keep the queue's subscription until the consumer returns. With a NULL queue, stop keeping it. */
void subscription_await(consumer_t *consumer, queue_t *queue);
/* Delete this host's subscription unless it is in use, and reply once the directory has confirmed that. */
zjms_err_t subscription_delete(subscription_t *self, reply_address_t reply_to, bool wants_rows, const char *who);
void subscription_destroy(subscription_t *self);

/* Return the subscriptions that match a topic. The result is valid until the next call. */
const deque_t *subscriptions_of(engine_t *engine, slice_t topic);
void subscriptions_forget_topic_matches(engine_t *engine);
/* Return the queue that takes this host's copies for the subscription. */
queue_t *subscription_route(subscription_t *self);
/* Give a subscription's queue the limits of its topic. */
void subscription_apply_policy(queue_t *queue);

/* Pack and read the subscription for its queue's record. `self` may be NULL. */
void subscription_pack(buffer_t *out, const subscription_t *self);
void subscription_restore(queue_t *queue, scan_t *scan);

handler_fn handle_unsubscribe;

#endif
