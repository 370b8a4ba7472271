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
#ifndef QUEUE_CONSUMER_H
#define QUEUE_CONSUMER_H

#include "queue/connection.h"
#include "queue/span.h"
#include "queue/subscription.h"

/* How fast it takes messages, and so how many it may prefetch. */
typedef struct {
    uint32_t window;
    uint64_t measured_delivered;
    int64_t measured_ms;
    int64_t progress_ms; /* when it last took one, or got its first */
    int64_t supplied_ms; /* when it last got some */
    uint8_t strikes;
} pace_t;

typedef struct {
    asker_t asker;
    int64_t deadline_ms;
    uint64_t write_batch; /* messages that were sent before it are offered by then */
    alarm_t alarm;
    int64_t immune_until_ms; /* what a pull got is not taken away before the puller can reach it */
} pull_t;

typedef struct {
    host_t *lender;
    uint64_t number; /* the lender's name for it */
    uint64_t base;   /* the delivery that is the lender's 0 */
    uint16_t epoch;
    uint64_t reported_delivered;
    bool reported_waiting;
    bool is_choked; /* it had to refuse a loan, and asks again when it can take one */
} borrowing_t;

typedef struct ring_fates ring_fates_t;

/* Where its ledger's entries are (ring.h). */
typedef struct {
    _Atomic uint64_t *first;
    _Atomic uint64_t *end;
    delivery_log_entry_t *entries;
    ring_fates_t *fates; /* one for each entry, or NULL */
    uint32_t capacity;
    uint64_t area;
} ring_t;

/* Acknowledgements that are in the ring and not yet applied (individual.h). */
typedef struct {
    ranges_t entries; /* takes in the numbers of the entries that have any */
    uint64_t count;
    int64_t since_ms;
    int64_t latest_ms;
    uint64_t last_entry;
} pending_acks_t;

/* While the opener of a subscription's consumer is unanswered. */
typedef struct {
    int64_t deadline_ms;
    alarm_t alarm;
    roll_call_t roll_call; /* before it replaces a subscription */
} opening_t;

/* Who a consumer is throughout the group, across restarts and moves. */
typedef struct {
    uid128_t host;
    uid128_t connection;
    uint64_t number;
} consumer_id_t;

struct consumer {
    engine_t *engine;
    connection_t *connection;
    uint64_t number;
    consume_mode_t mode;
    definition_t wants;
    asker_t opener; /* awaits the lender's word, or the other hosts' */
    opening_t opening;

    list_t link;
    list_t connection_link;
    list_t unbound_link;
    list_t queue_link;
    list_t view_link;
    list_t ready_link;
    list_t reserving_link;
    list_t pulling_link;
    list_t watch_link;
    queue_t *queue;
    view_t *view;
    borrowing_t borrowing;

    bool is_lent;
    bool is_restored; /* from a ledger, and not yet claimed by its connection */
    bool is_resumed;
    uint64_t awaited_by; /* the queue of the subscription that a restart kept for it, or 0 */
    bool is_cancelled;
    bool is_asleep;    /* gets nothing until it asks */
    bool is_recalling; /* lent, and its host has yet to say what it handed over */
    bool said_waiting;

    delivery_log_t *delivery_log;
    char *delivery_log_name;
    uint64_t ring_number; /* ledger entries below this are not needed once `ring_write_batch` is synced */
    uint64_t ring_write_batch;
    int64_t ring_retry_ms; /* the ledger could not grow, and is left alone until then */
    delivery_log_extension_t extension;
    ring_t ring;
    pending_acks_t acks;
    uint16_t epoch;
    uint64_t settled;
    uint64_t delivered;
    spans_t taken;
    spans_t prefetched;
    pace_t pace;
    pull_t pull;

    consumer_id_t id;
    deque_t charges; /* inheritance.h */
    bool has_its_charges;
    struct group_owner *group_owner;
    list_t groups;
    ranges_t reserved; /* places of its groups' messages */
};

consumer_t *consumer_new(connection_t *connection, uint64_t number, consume_mode_t mode);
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
/* Unbind it, and try to bind it again by that time. */
void consumer_rebind(consumer_t *self, int64_t at_ms);
/* Something that unbound consumers wait for may have happened. */
void consumers_bind_soon(engine_t *engine);
/* Answer its opener, if it has one. */
void consumer_answer_opener(consumer_t *self, uint64_t ticket);

static inline consumer_t *consumer_find(const connection_t *connection, uint64_t number)
{
    return map_find_number(connection->consumers_by_number, number);
}

static inline uint64_t consumer_sent(const consumer_t *self)
{
    return self->delivered + self->prefetched.count;
}

handler_fn handle_consume, handle_cancel;

#endif
