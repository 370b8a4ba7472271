/* The cluster folder's parts of each queue and consumer. */
#ifndef QUEUE_CLUSTER_STATE_H
#define QUEUE_CLUSTER_STATE_H

#include "queue/core/core.h"

typedef struct queue_cluster {
    uid128_t partner; /* This is the host that it forwards to, or whose queue it stands for. */
    uint64_t target;  /* This is the partner's queue that has its earlier messages, or 0. */
    struct forwarder *forwarder;
    bool is_sending;                   /* Any of its messages may have reached the target. */
    bool has_sent;                     /* That was once so, for this target or an earlier one. */
    uint64_t in_doubt[PRIORITY_COUNT]; /* Positions below this may have reached the target over an earlier link. */

    list_t loans;
    struct remote_ack *remote_ack;

    /* These fields handle changes of owner. */
    list_t unacked_exports;
    list_t unacked_imports;
    bool has_unacked_location_news;
    deque_t sources;
    struct host_poll *group_handover; /* The queue's message groups are frozen until this ends. */
    const struct host *former;        /* That owner has yet to say whether the queue is paused. */
    int64_t former_deadline_ms;
    struct host_poll *trace;
} queue_cluster_t;

queue_cluster_t *queue_cluster_new(void);
/* Free these parts, and leave the store as it is. */
void queue_cluster_destroy(queue_t *queue);
/* Remove these parts' records from the store. */
void queue_cluster_delete(queue_t *queue);

typedef struct {
    host_t *owner_host;
    uint64_t number; /* The owner knows the consumer by this number. */
    uint64_t base;   /* This local delivery number is the owner's delivery 0. */
    uint16_t epoch;
    uint64_t reported_delivered;
    bool reported_waiting;
    bool is_throttled; /* It had to refuse a delivery, and will ask again when it can take one. */
    bool is_pull_held; /* Its pull waits for this host to forward its messages, and the owner does not have it yet. */
} proxy_t;

typedef struct consumer_cluster {
    proxy_t proxy;
    deque_t expected; /* See unacked_import.h. */
    bool has_all_expected;
} consumer_cluster_t;

void consumer_cluster_destroy(consumer_t *consumer);
/* These are this folder's part of the hooks in delivery/state.h. */
void consumer_cluster_note_joined(consumer_t *consumer);
void consumer_cluster_note_unbound(consumer_t *consumer);

#endif
