/* Stored subscriptions, this host's and others'. Each is a queue that a topic feeds. */
#ifndef QUEUE_BINDING_SUBSCRIPTION_H
#define QUEUE_BINDING_SUBSCRIPTION_H

#include "queue/backlog/queue.h"
#include "queue/hosts/barrier.h"
#include "selector/selector.h"

struct subscription {
    engine_t *engine;
    list_t link;
    char *name; /* of its queue, on every host */
    definition_t definition;
    selector_t *selector;
    uid128_t owner;
    queue_t *queue; /* NULL for another host's */
    char *lookup_key;
    subscription_t *next_with_key;

    /* See coverage.h. */
    bool is_pending;
    bool has_gap;
    barrier_t barrier;

    /* For one that is pending or not durable, and has no consumer. */
    engine_timer_t idle_timer;
    int64_t grace_end_ms;       /* until when another host's consumer may return */
    uint32_t awaited_consumers; /* this host's consumers that have yet to return after a restart */
};

/* Note one that the directory has announced. It has no queue here. */
subscription_t *subscription_new(engine_t *engine, const announcement_t *facts);
/* This host has become its owner in place of a retired host. */
void subscription_adopt(subscription_t *self, bool has_late_hosts);
void subscription_describe(const queue_t *queue, announcement_t *announcement);
const char *subscription_queue_name(engine_t *engine, const subscription_key_t *key);
subscription_t *subscription_named(engine_t *engine, const char *name);
subscription_t *subscription_find(engine_t *engine, const subscription_key_t *key);
/* The one whose queue has this name, or that it was merged into, or NULL. */
subscription_t *subscription_standing_for(engine_t *engine, slice_t name);
/* The other host that has the subscription, or NULL. */
host_t *subscription_owner(engine_t *engine, const subscription_key_t *key);
/* Make and announce one on this host, and return its queue. */
queue_t *subscription_create(engine_t *engine, const definition_t *definition);
void subscription_set_pending(subscription_t *self, bool is_pending);
/* ZJMS_EBUSY if it has a consumer, which stops it from being `purpose`. */
zjms_err_t subscription_check_unused(const subscription_t *self, const char *purpose);
/* Delete this host's subscription with its messages, and return the ticket of the announcement. */
uint64_t subscription_remove(subscription_t *self);
/* Its last consumer has left, perhaps only because a link was cut. */
void subscription_note_idle(subscription_t *self, bool may_return);
/* After a restart, keep the queue's subscription for the consumer; with no queue, do so no longer. */
void subscription_await(consumer_t *consumer, queue_t *queue);
/* Delete this host's subscription unless it is in use, and answer once that is known everywhere. */
zjms_err_t subscription_delete(subscription_t *self, reply_address_t reply_to, bool wants_rows);
void subscription_destroy(subscription_t *self);

/* The subscriptions that want a topic. The result lasts until the next call. */
const deque_t *subscriptions_of(engine_t *engine, slice_t topic);
void subscriptions_forget_topic_matches(engine_t *engine);
/* Where this host puts its copies. */
queue_t *subscription_route(subscription_t *self);
/* Give a subscription's queue the limits of its topic. */
void subscription_apply_policy(queue_t *queue);

/* For a queue's record; `self` may be NULL. */
void subscription_pack(buffer_t *out, const subscription_t *self);
void subscription_restore(queue_t *queue, scan_t *scan);

handler_fn handle_unsubscribe;

#endif
