/*
 * A consumer, from its opening to the settling of all that it took. Its deliveries are numbered:
 *
 *     0 .. settled | taken .. handed | prefetched ..
 *
 * With CONSUME_INDIVIDUAL, settled and taken ones are mingled, and `settled` only counts them.
 *
 * It is bound to a view of a queue on this host, or borrows from another host, or waits until either can be had. To
 * the lender, a borrowing consumer is a "lent" one, of the connection that stands for its host.
 */
#ifndef QUEUE_DELIVERY_CONSUMER_H
#define QUEUE_DELIVERY_CONSUMER_H

#include "queue/delivery/connection.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/state.h"

/* How fast it takes messages, and so how many it may prefetch. */
typedef struct {
    uint32_t window;
    uint64_t measured_delivered;
    int64_t measured_ms;
    int64_t progress_ms; /* when it last took one, or got its first */
    int64_t supplied_ms; /* when it last got some */
    uint8_t stall_count;
} pace_t;

typedef struct {
    reply_address_t reply_to;
    int64_t deadline_ms;
    uint64_t write_batch; /* messages that were sent before it are offered by then */
    engine_timer_t timer;
    int64_t no_recall_until_ms; /* what a pull got is not taken away before the puller can reach it */
} pull_t;

typedef struct log_ring_dispositions log_ring_dispositions_t;

/* Where its ledger's entries are (log_ring.h). */
typedef struct {
    _Atomic uint64_t *first;
    _Atomic uint64_t *end;
    delivery_log_entry_t *entries;
    log_ring_dispositions_t *dispositions; /* one for each entry, or NULL */
    uint32_t capacity;
    uint64_t area;
} log_ring_t;

/* Acknowledgements that are in the ring and not yet applied (individual_ack.h). */
typedef struct {
    ranges_t entries; /* takes in the numbers of the entries that have any */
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
    bool is_remote;    /* its application is on another host, which keeps track of what it has not acknowledged */
    int64_t window_ms; /* its prefetch is about this much work */
    /* Send it the start of the stretch, and return what was sent. */
    page_slice_t (*deliver)(consumer_t *consumer, page_slice_t slice);
    /* Take back its prefetch, or begin to. */
    void (*recall)(consumer_t *consumer);
    /* Its progress may have changed. Returns whether it must be polled again soon. */
    bool (*report)(consumer_t *consumer);
    /* Look for a message for its pull. */
    void (*pull)(consumer_t *consumer);
    /* Answer its pull in a way that cannot overtake its deliveries. */
    buffer_t *(*reply)(engine_t *engine, reply_address_t reply_to, uint32_t result_count);
    /* Whether it has a source of messages. */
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
    bool is_restored; /* from a ledger, and not yet claimed by its connection */
    bool is_resumed;
    bool is_cancelled;
    bool is_asleep;    /* gets nothing until it asks */
    bool is_recalling; /* lent, and its host has yet to say what it handed over */
    bool said_waiting;

    delivery_log_t *delivery_log;
    char *delivery_log_name;
    uint64_t log_ring_number; /* ledger entries below this are not needed once `log_ring_write_batch` is synced */
    uint64_t log_ring_write_batch;
    int64_t log_ring_retry_ms; /* the ledger could not grow, and is left alone until then */
    delivery_log_extension_t extension;
    log_ring_t ring;
    pending_acks_t acks;
    uint16_t epoch;
    uint64_t settled;
    uint64_t delivered;
    delivery_ranges_t unacked;
    delivery_ranges_t prefetched;
    pace_t pace;
    pull_t pull;

    consumer_id_t id;
    struct group_owner *group_owner;
    list_t groups;
    ranges_t reserved; /* places of its groups' messages */

    /* The parts that later folders own. */
    struct consumer_binding *binding;
    struct consumer_cluster *cluster;
};

consumer_t *consumer_new(connection_t *connection, uint64_t number, consume_mode_t mode);
/* Claim the consumer that a restart left, or make a new one.  */
zjms_err_t consumer_claim(connection_t *connection, uint64_t number, consume_mode_t mode, const consumer_ops_t *ops,
                          consumer_t **self_p);
/* Start taking from a queue of this host. */
zjms_err_t consumer_join(consumer_t *self, queue_t *queue, const char *selector);
/* It will never return to its queue. */
void consumer_cancel(consumer_t *self);
/* A remote consumer's host has reported. Returns whether that host has begun a new epoch. */
bool consumer_note_report(consumer_t *self, uint16_t epoch, bool is_waiting);
/* A remote consumer has the id of its proxy. */
void consumer_identify(consumer_t *self, consumer_id_t id);
/* Free its memory and leave its messages and ledger as they are. */
void consumer_destroy(consumer_t *self);
/* Give back all that it has, and forget it. */
void consumer_release(consumer_t *self);
/* Forget it if it is cancelled and holds nothing. */
void consumer_release_if_done(consumer_t *self);
/* Tell its client, with this thread's error detail, that nothing more will come. */
void consumer_end(consumer_t *self, zjms_err_t err);
/* Take back its prefetch and leave its queue or lender. */
void consumer_unbind(consumer_t *self);

static inline consumer_t *consumer_find(const connection_t *connection, uint64_t number)
{
    return map_find_number(connection->consumers_by_number, number);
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
    return self->engine->delivery->hooks->consumer_is_paused(self);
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
