/*
 * A consumer exists from when it is opened until all its deliveries are settled. Deliveries are numbered from 0:
 *
 *   below `settled`                  acknowledged or given back
 *   from `settled` to `delivered`    unacknowledged
 *   from `delivered` on              prefetched
 *
 * With CONSUME_INDIVIDUAL, settled and unacknowledged deliveries are mixed, and `settled` is only a count.
 *
 * A consumer takes from a selector cursor of a queue on this host, or is a proxy for another host's queue, or waits
 * until one of those is possible. On the owner, a proxy appears as a remote consumer, which belongs to the connection
 * that stands for the proxy's host.
 */
#ifndef QUEUE_DELIVERY_CONSUMER_H
#define QUEUE_DELIVERY_CONSUMER_H

#include "queue/delivery/connection.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/state.h"

/* The pace is how fast the consumer takes messages, which decides how many it may prefetch. */
typedef struct {
    uint32_t window;
    uint64_t measured_delivered;
    int64_t measured_ms;
    int64_t progress_ms; /* This is when it last took a message, or when its empty prefetch got one. */
    int64_t supplied_ms; /* This is when it was last sent messages. */
    uint8_t stall_count;
} pace_t;

typedef struct {
    reply_address_t reply_to;
    int64_t deadline_ms;
    uint64_t write_batch; /* Once this is synced, messages sent before the pull are visible. */
    engine_timer_t timer;
    int64_t no_recall_until_ms; /* What a pull found is not recalled until then, so that it can be received. */
} pull_t;

typedef struct log_ring_dispositions log_ring_dispositions_t;

/* This locates the entries of the consumer's delivery log (log_ring.h). */
typedef struct {
    _Atomic uint64_t *first;
    _Atomic uint64_t *end;
    delivery_log_entry_t *entries;
    log_ring_dispositions_t *dispositions; /* There is one for each entry, or this is NULL. */
    uint32_t capacity;
    uint64_t area;
} log_ring_t;

/* These acknowledgements are in the delivery log but not yet applied (individual_ack.h). */
typedef struct {
    ranges_t entries; /* This covers the delivery numbers of the entries that have any. */
    uint64_t count;
    int64_t since_ms;
    int64_t latest_ms;
    uint64_t last_entry;
} pending_acks_t;

/*
 * What differs between the kinds of consumer. A local one takes from a queue of this host (local_consumer.c). A proxy
 * takes from another host's queue, where a remote one stands for it (cluster/proxy_consumer.c and
 * cluster/remote_delivery.c).
 */
typedef struct {
    bool is_remote;    /* The application is on another host, which tracks its unacknowledged messages. */
    int64_t window_ms; /* The prefetch holds about this much work. */
    /* Send the consumer the start of the slice, and return what was sent. */
    page_slice_t (*deliver)(consumer_t *consumer, page_slice_t slice);
    /* Take back its prefetch, or begin to do so. */
    void (*recall)(consumer_t *consumer);
    /* Its progress may have changed. Returns whether it must be polled again soon. */
    bool (*report)(consumer_t *consumer);
    /* Look for a message to answer its pull. */
    void (*pull)(consumer_t *consumer);
    /* Answer its pull in a way that cannot overtake its deliveries. */
    buffer_t *(*reply)(engine_t *engine, reply_address_t reply_to, uint32_t result_count);
    /* Return whether it has a source of messages. */
    bool (*is_bound)(const consumer_t *consumer);
    /* It is about to leave that source. */
    void (*unbind)(consumer_t *consumer);
} consumer_ops_t;

struct consumer {
    engine_t *engine;
    const consumer_ops_t *ops;
    connection_t *connection;
    uint64_t number;
    consume_mode_t mode;

    list_t link;
    list_t connection_link;
    list_t queue_link;
    list_t cursor_link;
    list_t ready_link;
    list_t reserving_link;
    list_t pulling_link;
    list_t watch_link;
    queue_t *queue;
    selector_cursor_t *cursor;
    bool is_restored; /* It was restored from a delivery log, and its connection has not reopened it yet. */
    bool is_resumed;
    bool is_cancelled;
    bool is_asleep;    /* It is sent nothing until it asks. */
    bool is_network;   /* Its client reports instead of mapping the delivery log (network_consumer.h). */
    bool is_recalling; /* Its host or its network client has not yet answered a recall. */
    bool said_waiting;
    uint64_t paused_queue; /* This queue delivers nothing until its network client reports, or this is 0. */
    bool pauses_loans;     /* Until then this host takes nothing from other hosts' queues. */

    delivery_log_t *delivery_log;
    char *delivery_log_name;
    uint64_t log_ring_number; /* Entries below this are not needed once `log_ring_write_batch` is synced. */
    uint64_t log_ring_write_batch;
    int64_t log_ring_retry_ms; /* The delivery log failed to grow, and that is not tried again until then. */
    delivery_log_extension_t extension;
    log_ring_t ring;
    pending_acks_t acks;
    uint16_t epoch;
    uint64_t settled;
    uint64_t delivered;
    uint64_t write_batch; /* Once this is synced, the store knows how its settled deliveries ended. */
    delivery_ranges_t unacked;
    delivery_ranges_t prefetched;
    pace_t pace;
    pull_t pull;

    consumer_id_t id;
    struct group_owner *group_owner;
    list_t groups;
    ranges_t reserved; /* These positions are reserved for it, since it owns their message groups. */

    /* Later folders own these parts. */
    struct consumer_binding *binding;
    struct consumer_cluster *cluster;
};

consumer_t *consumer_new(connection_t *connection, uint64_t number, consume_mode_t mode);
/* Reopen the consumer that was restored after a restart, or create a new one. */
zjms_err_t consumer_claim(connection_t *connection, uint64_t number, consume_mode_t mode, const consumer_ops_t *ops,
                          consumer_t **self_p);
/* Start consuming from a queue of this host. */
zjms_err_t consumer_join(consumer_t *self, queue_t *queue, const char *selector);
/* Make the consumer's next replies wait for the open write batch. */
void consumer_note_change(consumer_t *self);
/* These deliveries are about to be settled. If the store must hear of that, the consumer's next replies wait for it. */
void consumer_note_settling(consumer_t *self, const delivery_range_t *range);
/* Do that for the ranges that were added to a list, which had `count_before` of them. */
void consumer_note_settling_all(consumer_t *self, const delivery_ranges_t *ranges, uint32_t count_before);
/* Note that the consumer is closed and will never return to its queue. */
void consumer_cancel(consumer_t *self);
/* Note a report from a remote consumer's host. Returns whether that host has begun a new epoch. */
bool consumer_note_report(consumer_t *self, uint16_t epoch, bool is_waiting);
/* Give a remote consumer the id of its proxy. */
void consumer_identify(consumer_t *self, consumer_id_t id);
/* Free the consumer's memory, and leave its messages and delivery log as they are. */
void consumer_destroy(consumer_t *self);
/* Give back all the consumer's messages, and free it. */
void consumer_release(consumer_t *self);
/* Release the consumer if it is cancelled and holds no messages. */
void consumer_release_if_done(consumer_t *self);
/* Tell the consumer's client, with this thread's error detail, that no more messages will come. */
void consumer_end(consumer_t *self, zjms_err_t err);
/* Take back the consumer's prefetch, and detach it from its queue or from the owner's host. */
void consumer_unbind(consumer_t *self);

static inline consumer_t *consumer_find(const connection_t *connection, uint64_t number)
{
    return map_find_number(connection->consumers_by_number, number);
}

/* Whether a restored consumer may go on where it was. A network client must first have said where that is. */
static inline bool consumer_can_resume(const consumer_t *self)
{
    return self->is_resumed && !self->is_recalling;
}

static inline uint64_t consumer_sent(const consumer_t *self)
{
    return self->delivered + self->prefetched.count;
}

static inline bool consumer_is_bound(const consumer_t *self)
{
    return self->ops->is_bound(self);
}

static inline bool consumer_is_paused(consumer_t *self)
{
    return (self->queue && self->queue->delivery->awaited_consumers > 0) ||
           self->engine->delivery->hooks->consumer_is_paused(self);
}

static inline void consumer_set_ops(consumer_t *self, const consumer_ops_t *ops)
{
    self->ops = ops;
}

static inline void consumer_set_asleep(consumer_t *self, bool is_asleep)
{
    self->is_asleep = is_asleep;
}

static inline void consumer_set_recalling(consumer_t *self, bool is_recalling)
{
    self->is_recalling = is_recalling;
}

#endif
