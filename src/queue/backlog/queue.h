/*
 * A queue: a destination's or a stored subscription's messages on this host. Making, finding, storing and deleting one.
 *
 * A name has at most one holder here. Before that, by number, come its outboxes: one for this host's sends while
 * another is the owner, and each holder that has lost the ownership (cluster/forward.h).
 */
#ifndef QUEUE_BACKLOG_QUEUE_H
#define QUEUE_BACKLOG_QUEUE_H

#include "queue/backlog/state.h"

#define NAME_SUBSCRIPTION "subscription:"

/* These numbers are stored. */
typedef enum {
    ROLE_LOCAL = 0,  /* the owner's */
    ROLE_OUTBOX = 1, /* what is on its way to the owner */
    ROLE_PROXY = 2,  /* no messages: stands for a lender's queue, at that queue's positions */
} queue_role_t;

typedef struct {
    deque_t pages;           /* those in memory, by position */
    uint64_t end;            /* the next position to use */
    uint64_t offered;        /* consumers may see what lies below */
    uint64_t delivery_limit; /* nothing from here on is delivered before the store knows that it may have been */
    uint64_t synced_limit;   /* the horizon that the store does know */
    uint64_t suspect;        /* what lies below may have been delivered before a power cut, or by a retired host */
    buffer_t *arrivals;      /* of the last sequel that is to offer more of it, until that has run */
    uint32_t last_index;     /* the index in `pages` that was last looked up */
} level_t;

typedef struct {
    uint64_t enqueued;
    uint64_t dequeued;
    uint64_t expired;
    uint64_t dropped;
    uint64_t dead_lettered;
} queue_counters_t;

struct delivery_range;

/*
 * What differs between the kinds of queue. A local queue serves consumers (delivery/local_queue.c). An outbox forwards
 * its messages to another queue, and a proxy stands for another host's queue (cluster/queue_kinds.c).
 */
typedef struct queue_ops {
    bool is_outbox;
    /* These positions are now waiting. */
    void (*offer)(queue_t *queue, uint64_t from, uint64_t to);
    /* Pass waiting messages on. It may delete the queue. */
    void (*work)(queue_t *queue);
    /* The outcomes of held messages, as in delivery/delivery_range.h. */
    void (*settle)(queue_t *queue, const struct delivery_range *range);
    void (*give_back)(queue_t *queue, const struct delivery_range *range);
    void (*retry)(queue_t *queue, const struct delivery_range *range, int64_t delay_ms);
    void (*note_delivered)(queue_t *queue, const struct delivery_range *range);
    /* The messages are no longer busy. It may be NULL. */
    void (*released)(queue_t *queue, const struct delivery_range *range);
} queue_ops_t;

struct queue {
    engine_t *engine;
    const queue_ops_t *ops;
    list_t link;
    list_t awake_link;
    engine_record_t record;
    uint64_t number;
    char *name;
    queue_t *older; /* of the same name */
    queue_t *newer;
    queue_role_t role;
    bool is_declared;
    uint64_t ticket; /* of its last announcement */
    policy_t policy;
    char *successor;           /* the subscription that it was merged into */
    queue_counters_t counters; /* any folder adds to these */

    /* The backlog. */
    level_t levels[LEVEL_COUNT];
    uint64_t count;
    uint64_t delayed;
    uint64_t bytes;
    ranges_t paged;   /* may have rows that are only in the store */
    ranges_t damaged; /* has rows that cannot be read */
    ranges_t gone[2]; /* what the open batch is to settle, by whether it is persistent */
    engine_record_t gone_record;
    struct load *load;
    list_t load_link;
    uint64_t arrivals_write_batch; /* when all that has arrived can be offered */
    uint32_t unoffered;
    engine_timer_t expiry_timer;

    /* What is spoken for. */
    ranges_t busy;
    uint64_t held;       /* the count of `busy` */
    ranges_t absent;     /* busy since the start, though the store has no such message (recovery.h) */
    ranges_t to_recheck; /* may be expired or out of deliveries */

    /* The parts that later folders own. */
    struct queue_delivery *delivery;
    subscription_t *subscription; /* NULL unless it is a subscription's queue */
    struct queue_ingest *ingest;
    struct queue_cluster *cluster;
};

queue_t *queue_new(engine_t *engine, slice_t name, queue_role_t role);
/* Discard its messages, end its consumers and forget it. */
void queue_delete(queue_t *self);
/* Free its memory and leave the store as it is. */
void queue_destroy(queue_t *self);
/* Store its record with the next batch. */
void queue_save(queue_t *self);
zjms_err_t queue_restore(engine_t *engine, slice_t value);
/* Tell the directory, and keep the ticket. */
void queue_announce(queue_t *self, bool exists);

/* Whether one more queue may be made. */
zjms_err_t queue_check_count(engine_t *engine);
/* This host is the owner: find or make the holder. */
queue_t *queue_take_over(engine_t *engine, slice_t name);
/* Find the holder of `name`, or make it if the settings allow. */
zjms_err_t queue_open(engine_t *engine, slice_t name, queue_t **self_p);
/* Where this host's sends to `name` go: its oldest queue. `must` overrides auto_create. */
zjms_err_t queue_route(engine_t *engine, slice_t name, bool must, queue_t **self_p);

static inline queue_t *queue_find(engine_t *engine, uint64_t number)
{
    return map_find_number(engine->backlog->queues_by_number, number);
}

static inline queue_t *queue_newest(engine_t *engine, slice_t name)
{
    return map_find_text(engine->backlog->queues_by_name, name);
}

/* The holder, or NULL. */
static inline queue_t *queue_named(engine_t *engine, slice_t name)
{
    queue_t *newest = queue_newest(engine, name);
    return newest && newest->role == ROLE_LOCAL ? newest : NULL;
}

/* Of the queues that have the same name as `self`, which may be NULL. */
static inline queue_t *queue_oldest(queue_t *self)
{
    while (self && self->older)
        self = self->older;
    return self;
}

/* Whether consumers are served from it. */
static inline bool queue_is_serving(const queue_t *self)
{
    return self->role == ROLE_LOCAL && !self->ops->is_outbox;
}

/* Have it looked at in this round of work. */
static inline void queue_wake(queue_t *self)
{
    if (!list_is_linked(&self->awake_link))
        list_append(&self->engine->backlog->awake_queues, &self->awake_link);
}

void queue_wake_when_synced(queue_t *self);

void queue_set_ops(queue_t *self, const queue_ops_t *ops);
void queue_set_policy(queue_t *self, policy_t policy);
/* These three also store the change. */
void queue_set_role(queue_t *self, queue_role_t role);
void queue_declare(queue_t *self);
void queue_merge_into(queue_t *self, const char *successor);
/* For its record. */
void queue_restore_successor(queue_t *self, scan_t *scan);

/* Take the next queue that was woken, or return NULL. */
static inline queue_t *queue_next_awake(engine_t *engine)
{
    queue_t *self = LIST_FRONT(&engine->backlog->awake_queues, queue_t, awake_link);
    if (self)
        list_remove(&self->awake_link);
    return self;
}

static inline void queue_hold(queue_t *self, uint64_t from, uint64_t to)
{
    ranges_add(&self->busy, from, to);
    self->held += to - from;
}

static inline void queue_release(queue_t *self, uint64_t from, uint64_t to)
{
    ranges_remove(&self->busy, from, to);
    ranges_remove(&self->absent, from, to);
    self->held -= to - from;
}

/* Have these positions checked for expiry and for max_deliveries. */
static inline void queue_recheck(queue_t *self, uint64_t from, uint64_t to)
{
    ranges_add_roughly(&self->to_recheck, from, to);
}

/* Whether senders are turned away from it when it is full. */
static inline bool queue_is_limited(const queue_t *queue)
{
    return queue->policy.max_size > 0 && queue->policy.when_full != WHEN_FULL_DROP_OLDEST;
}

#endif
