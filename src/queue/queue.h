/*
 * A queue: a destination's or a stored subscription's messages on this host. Making, finding, storing and deleting one.
 *
 * A name has at most one holder here. Before that, by number, come its outboxes: one for this host's sends while
 * another is the owner, and each holder that has lost the ownership (forward.h).
 */
#ifndef QUEUE_QUEUE_H
#define QUEUE_QUEUE_H

#include "queue/core.h"

#define NAME_SUBSCRIPTION "subscription:"

/* These numbers are stored. */
typedef enum {
    ROLE_HOLDER = 0,   /* the owner's */
    ROLE_OUTBOX = 1,   /* what is on its way to the owner */
    ROLE_BORROWED = 2, /* no messages: stands for a lender's queue, at that queue's positions */
} queue_role_t;

typedef struct {
    deque_t pages;      /* those in memory, by position */
    uint64_t end;       /* the next position to use */
    uint64_t offered;   /* consumers may see what lies below */
    uint64_t horizon;   /* nothing from here on is delivered before the store knows that it may have been */
    uint64_t cleared;   /* the horizon that the store does know */
    uint64_t suspect;   /* what lies below may have been delivered before a power cut, or by a retired host */
    uint64_t in_doubt;  /* what lies below may have reached the target over an earlier link */
    buffer_t *arrivals; /* of the last sequel that is to offer more of it, until that has run */
    uint32_t finger;    /* the index in `pages` that was last looked up */
} level_t;

typedef struct {
    uint64_t enqueued;
    uint64_t dequeued;
    uint64_t expired;
    uint64_t dropped;
    uint64_t dead_lettered;
} queue_counters_t;

struct queue {
    engine_t *engine;
    list_t link;
    list_t awake_link;
    record_t record;
    uint64_t number;
    char *name;
    queue_t *older; /* of the same name */
    queue_t *newer;
    queue_role_t role;
    bool is_declared;
    uint64_t ticket; /* of its last announcement */
    policy_t policy;
    subscription_t *subscription;
    queue_counters_t counters;

    /* The backlog. */
    level_t levels[LEVEL_COUNT];
    uint64_t count;
    uint64_t delayed;
    uint64_t bytes;
    ranges_t paged;   /* may have rows that are only in the store */
    ranges_t damaged; /* has rows that cannot be read */
    ranges_t gone[2]; /* what the open batch is to settle, by whether it is persistent */
    record_t gone_record;
    struct load *load;
    list_t load_link;
    uint64_t arrivals_write_batch; /* when all that has arrived can be offered */
    uint32_t unoffered;
    alarm_t expiry_alarm;

    /* What is spoken for. */
    ranges_t busy;
    uint64_t held;   /* the count of `busy` */
    ranges_t absent; /* busy since the start, though the store has no such message (replay.h) */
    list_t rests;
    uint64_t rest_count;
    uint64_t resting; /* the messages in `rests` */
    list_t loans;
    uint64_t uncommitted_bytes;
    list_t grants;

    /* Who wants it. */
    list_t consumers;
    list_t views;
    list_t open_views; /* those with no index key */
    list_t awake_views;
    list_t indexes;
    zhashx_t *groups;
    ranges_t blocked; /* waits for a group to be free */
    ranges_t untidy;  /* may be expired or out of deliveries */
    list_t jobs;

    /* Other hosts. */
    uid128_t partner; /* the host that it forwards to, or borrows from */
    uint64_t target;  /* the partner's queue that has its earlier messages, or 0 */
    char *successor;  /* the subscription that it was merged into */
    struct forwarder *forwarder;
    struct debt *debt;

    /* Moves. */
    bool is_sending; /* any of its messages may have reached the target */
    bool has_custody_news;
    list_t transfers;
    list_t inheritances;
    list_t group_owners;
    deque_t sources;
    struct canvass *succession; /* it gives no group to anyone until this ends */
    struct canvass *trace;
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
zjms_err_t queue_check_room(engine_t *engine);
/* This host is the owner: find or make the holder. */
queue_t *queue_take_over(engine_t *engine, slice_t name);
/* Find the holder of `name`, or make it if the settings allow. */
zjms_err_t queue_open(engine_t *engine, slice_t name, queue_t **self_p);
/* Where this host's sends to `name` go: its oldest queue. `must` overrides auto_create. */
zjms_err_t queue_route(engine_t *engine, slice_t name, bool must, queue_t **self_p);

static inline queue_t *queue_find(engine_t *engine, uint64_t number)
{
    return map_find_number(engine->queues_by_number, number);
}

static inline queue_t *queue_newest(engine_t *engine, slice_t name)
{
    return map_find_text(engine->queues_by_name, name);
}

/* The holder, or NULL. */
static inline queue_t *queue_named(engine_t *engine, slice_t name)
{
    queue_t *newest = queue_newest(engine, name);
    return newest && newest->role == ROLE_HOLDER ? newest : NULL;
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
    return self->role == ROLE_HOLDER && !self->forwarder;
}

/* Have it looked at in this round of work. */
static inline void queue_wake(queue_t *self)
{
    if (!list_is_linked(&self->awake_link))
        list_append(&self->engine->awake_queues, &self->awake_link);
}

void queue_wake_when_synced(queue_t *self);

#endif
