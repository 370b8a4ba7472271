/*
 * A queue holds the messages of one destination or stored subscription on this host. This unit creates, finds, stores
 * and deletes queues.
 *
 * Several queues here may share a name, and are chained by number. At most one is the local queue (ROLE_LOCAL), and it
 * is the newest. The older ones are outboxes: one for this host's sends while another host is the owner, and one for
 * each former local queue that has lost the ownership (cluster/forward.h).
 */
#ifndef QUEUE_BACKLOG_QUEUE_H
#define QUEUE_BACKLOG_QUEUE_H

#include "queue/backlog/state.h"

#define NAME_SUBSCRIPTION "subscription:"

/* These numbers are stored, so they must not change. */
typedef enum {
    ROLE_LOCAL = 0,  /* This host owns the queue. */
    ROLE_OUTBOX = 1, /* Its messages are on their way to the owner. */
    ROLE_PROXY = 2,  /* It has no messages. It stands for another host's queue, and uses that queue's positions. */
} queue_role_t;

typedef struct {
    deque_t pages;           /* These are the cached pages, in order of position. */
    uint64_t end;            /* This is the next position to use. */
    uint64_t offered;        /* Consumers may see the positions below this. */
    uint64_t delivery_limit; /* Nothing from here on is delivered until a higher limit has been stored. */
    uint64_t synced_limit;   /* This is the delivery limit that the store has synced. */
    /* Messages below this may have been delivered before a power cut, or by a retired host. */
    uint64_t suspect;
    buffer_t *arrivals;  /* This belongs to the last pending callback that will raise `offered`, or is NULL. */
    uint32_t last_index; /* This is the index in `pages` that was last looked up. */
} level_t;

typedef struct {
    uint64_t enqueued;
    uint64_t dequeued;
    uint64_t expired;
    uint64_t dropped;
    uint64_t dead_lettered;
} queue_counters_t;

typedef enum { DROP_OLDEST, DROP_AGED, DROP_EXPIRED, DROP_CAUSE_COUNT } drop_cause_t;

typedef struct {
    list_t link;
    uint64_t unlogged[DROP_CAUSE_COUNT];
    int64_t next_ms; /* The queue logs no drops until then. */
} drop_log_t;

typedef struct {
    engine_timer_t timer;
    ranges_t unscanned;
    int64_t next_ms; /* This is the earliest expiry that the sweep has met. */
} age_sweep_t;

struct delivery_range;

/*
 * What differs between the kinds of queue. A local queue serves consumers (delivery/local_queue.c). An outbox forwards
 * its messages to another queue, and a proxy stands for another host's queue (cluster/queue_kinds.c).
 */
typedef struct queue_ops {
    bool is_outbox;
    /* The messages at these positions are now waiting for delivery. */
    void (*offer)(queue_t *queue, uint64_t from, uint64_t to);
    /* Deliver or forward the waiting messages. This may delete the queue. */
    void (*work)(queue_t *queue);
    /* These apply the outcomes of held messages, as described in delivery/delivery_range.h. */
    void (*settle)(queue_t *queue, const struct delivery_range *range);
    void (*give_back)(queue_t *queue, const struct delivery_range *range);
    void (*retry)(queue_t *queue, const struct delivery_range *range, int64_t delay_ms);
    void (*note_delivered)(queue_t *queue, const struct delivery_range *range);
    /* The messages are no longer busy. This operation may be NULL. */
    void (*released)(queue_t *queue, const struct delivery_range *range);
} queue_ops_t;

struct queue {
    slice_t key; /* This is its name. It must come first, for `queues_by_name`. */
    engine_t *engine;
    const queue_ops_t *ops;
    list_t awake_link;
    range_t fresh; /* These positions are offered, but the queue is told only when it is next served. */
    uint64_t number;
    char *name;
    queue_t *older; /* These two link the queues that have the same name. */
    queue_t *newer;
    queue_role_t role;
    bool is_paused; /* An administrator has stopped its deliveries. */
    policy_t policy;
    queue_counters_t counters; /* Any folder may add to these. */

    /* These fields are the backlog (backlog.h). */
    uint64_t count;
    uint64_t delayed;
    uint64_t bytes;
    list_t message_indexes; /* See message_index.h. */
    ranges_t paged;         /* These positions may have rows that are only in the store. */
    struct load *load;
    uint64_t arrivals_write_batch; /* Once this is synced, consumers can see all that has arrived. */
    uint64_t rows_write_batch;     /* This has the last row that it gave to the store. */
    uint32_t unoffered;

    /* A position is busy while a consumer, transaction, redelivery delay or other host holds its message. */
    ranges_t busy;
    uint64_t held; /* This is the number of positions in `busy`. */
    /* These have been busy since start-up, but the store has no message for them (recovery.h). */
    ranges_t absent;
    ranges_t to_recheck; /* These messages may have expired or reached max_deliveries. */

    /* Later folders own these parts. */
    struct queue_delivery *delivery;
    subscription_t *subscription; /* This is NULL unless it is a subscription's queue. */
    struct queue_ingest *ingest;
    struct queue_cluster *cluster;

    /* Each message uses the fields above and one level. It seldom needs those below. */
    level_t levels[LEVEL_COUNT];
    list_t link;
    engine_record_t record;
    bool is_declared;
    uint64_t ticket; /* This is the ticket of its last announcement. */
    char *successor; /* This names the subscription queue that it was merged into, if any. */

    /* These fields are the rest of the backlog. */
    ranges_t damaged; /* These positions have rows that cannot be read. */
    ranges_t gone[2]; /* The open write batch will remove these. The index is whether they are persistent. */
    engine_record_t gone_record;
    list_t load_link;
    engine_timer_t expiry_timer;
    age_sweep_t age_sweep; /* See max_age.h. */
    drop_log_t drop_log;   /* See drop_log.h. */
    deque_t failure_notes; /* These are in order of position. See failure_note.h. */
    size_t failure_note_bytes;

    char name_text[];
};

queue_t *queue_new(engine_t *engine, slice_t name, queue_role_t role);
/* Delete the queue: discard its messages and end its consumers. */
void queue_delete(queue_t *self);
/* Free the queue's memory and leave the store as it is. */
void queue_destroy(queue_t *self);
/* Store the queue's record with the next write batch. */
void queue_save(queue_t *self);
zjms_err_t queue_restore(engine_t *engine, slice_t value);
/* Announce the queue to the directory, and keep the ticket in `ticket`. */
void queue_announce(queue_t *self, bool exists);

typedef struct {
    char text[2 * NAME_BUFFER_SIZE];
} queue_title_t;

/* Return the name by which an operator knows the queue or its subscription. */
queue_title_t queue_title(const queue_t *self);

/* Return the id in the name of a subscription's queue, or none for any other name. */
uid128_t queue_subscription_id(slice_t name);

/* Fail if no more queues may be created. */
zjms_err_t queue_check_count(engine_t *engine);
/* Find or create the local queue for a name that this host now owns. */
queue_t *queue_take_over(engine_t *engine, slice_t name);
/* Find the local queue for `name`, or create it if the settings allow. */
zjms_err_t queue_open(engine_t *engine, slice_t name, queue_t **self_p);
/*
 * Find or create the queue that takes this host's sends to `name`, which is the oldest of that name. `must` creates it
 * even if auto_create is off.
 */
zjms_err_t queue_route(engine_t *engine, slice_t name, bool must, queue_t **self_p);

static inline queue_t *queue_find(engine_t *engine, uint64_t number)
{
    backlog_state_t *backlog = engine->backlog;
    if (!backlog->likely_queue || backlog->likely_queue->number != number)
        backlog->likely_queue = map_find_number(backlog->queues_by_number, number);
    return backlog->likely_queue;
}

static inline queue_t *queue_newest(engine_t *engine, slice_t name)
{
    return key_table_lookup(&engine->backlog->queues_by_name, name);
}

/* Ask the CPU to cache what a message of this priority level will use. This does not read the queue. */
static inline __attribute__((always_inline)) void queue_preload(const queue_t *self, unsigned level)
{
    memory_preload(self, offsetof(queue_t, levels));
    memory_preload(&self->levels[level], sizeof(level_t));
}

/* Do the same for the queue that the batch is sent to, and prepare to find the one named `next`, which may be absent.
 */
void queue_preload_for(engine_t *engine, const batch_t *batch, slice_t next);

/* Return whether preloading is worth its cost. Fewer queues stay in the CPU's cache anyway. */
static inline bool queues_are_many(const engine_t *engine)
{
    enum { MANY = 128 };
    return engine->backlog->queues_by_name.count >= MANY;
}

/* Return the local queue of that name, or NULL. */
static inline queue_t *queue_named(engine_t *engine, slice_t name)
{
    queue_t *newest = queue_newest(engine, name);
    return newest && newest->role == ROLE_LOCAL ? newest : NULL;
}

/* Return the oldest queue with the same name as `self`, which may be NULL. */
static inline queue_t *queue_oldest(queue_t *self)
{
    while (self && self->older)
        self = self->older;
    return self;
}

/* Return whether the queue delivers to consumers, rather than forwarding. */
static inline bool queue_is_serving(const queue_t *self)
{
    return self->role == ROLE_LOCAL && !self->ops->is_outbox;
}

/* Schedule the queue for this round of work. */
static inline void queue_wake(queue_t *self)
{
    if (!list_is_linked(&self->awake_link))
        list_append(&self->engine->backlog->awake_queues, &self->awake_link);
}

void queue_wake_when_synced(queue_t *self);

void queue_set_ops(queue_t *self, const queue_ops_t *ops);
/* A subscription's queue gets the defaults here, and its topic's policy once it has a subscription. */
policy_t queue_policy_for(engine_t *engine, const char *name);
void queue_set_policy(queue_t *self, policy_t policy);
/* These also store the change. */
void queue_set_paused(queue_t *self, bool is_paused);
void queue_set_role(queue_t *self, queue_role_t role);
void queue_declare(queue_t *self);
void queue_merge_into(queue_t *self, const char *successor);
/* Read the successor from the queue's record. */
void queue_restore_successor(queue_t *self, scan_t *scan);

/* Tell the queue of its `fresh` positions. */
static inline void queue_offer_fresh(queue_t *self)
{
    range_t fresh = self->fresh;
    self->fresh.from = fresh.to;
    if (fresh.from < fresh.to)
        self->ops->offer(self, fresh.from, fresh.to);
}

/* Take the next queue that was woken, or return NULL. */
static inline queue_t *queue_next_awake(engine_t *engine)
{
    queue_t *self = LIST_FRONT(&engine->backlog->awake_queues, queue_t, awake_link);
    if (!self)
        return NULL;
    queue_offer_fresh(self);
    list_remove(&self->awake_link);
    return engine->backlog->likely_queue = self;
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

/* Return when the batch's messages expire in this queue, by their time to live or by max_age. */
static inline int64_t queue_expiry_of(const queue_t *self, const batch_t *batch)
{
    if (self->policy.max_age_ms == ZJMS_FOREVER || !queue_is_serving(self))
        return batch->expires_ms;
    return MIN(batch->expires_ms, time_after(MAX(batch->born_ms, batch->due_ms), self->policy.max_age_ms));
}

/* Return whether a message becomes a dead letter if this delivery of it fails. */
static inline bool queue_is_last_delivery(const queue_t *self, uint32_t delivery_count)
{
    return self->policy.max_deliveries > 0 && delivery_count >= MIN(self->policy.max_deliveries, MARK_MAX);
}

/* Return whether senders are blocked or refused when the queue is full. */
static inline bool queue_is_limited(const queue_t *queue)
{
    return queue->policy.max_size > 0 && queue->policy.when_full != WHEN_FULL_DROP_OLDEST;
}

#endif
