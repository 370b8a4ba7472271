/*
 * A source is where one consumer's messages come from. A queue source gets them from the dispatcher, and a live source
 * straight from publishers. The consumer uses both through source_ops_t. Call everything here with the mutex held.
 */
#ifndef CLIENT_RECEIVE_SOURCE_H
#define CLIENT_RECEIVE_SOURCE_H

#include "client/receive/receiver.h"

/* Which of a destination's messages a consumer wants. */
typedef struct {
    const char *selector;
    bool no_local;
    bool is_stored; /* it names a subscription */
    subscription_kind_t kind;
    const char *name;
    intent_t intent;
} criteria_t;

static inline criteria_t criteria_stored(subscription_kind_t kind, const char *name, const char *selector,
                                         bool no_local)
{
    return (criteria_t){.selector = selector, .no_local = no_local, .is_stored = true, .kind = kind, .name = name};
}

typedef struct source source_t;

/* How a source calls its consumer, which embeds this. */
typedef struct source_observer {
    void (*on_change)(struct source_observer *self);              /* it may have a message now, or no longer */
    void (*on_end)(struct source_observer *self, zjms_err_t err); /* nothing more will come; on_change follows */
    /* A live source has a gap that no message follows, with `missed` messages and perhaps an unknown number more. */
    void (*on_gap)(struct source_observer *self, uint64_t missed, bool is_unknown);
} source_observer_t;

typedef struct {
    /* Return the next message, or NULL. It is valid until the next call, which must be `claim` or `put_back`. */
    arrival_t *(*next)(source_t *self);
    /*
     * Count that message as delivered, and acknowledge it too if `acknowledges`. Otherwise record it in `unacked`,
     * unless that is NULL. Returns false when the dispatcher has just taken the message back.
     */
    bool (*claim)(source_t *self, bool acknowledges, unacked_t *unacked);
    /* Leave that message to come next, with its delivery count unchanged. */
    void (*put_back)(source_t *self);
    /* Whether `next` has work: a message to give, or a gap to report. */
    bool (*is_ready)(source_t *self);
    /* Acknowledge all that it has delivered, without waiting. */
    void (*acknowledge)(source_t *self);
    /* Say whether the application would take a message at once. */
    void (*set_waiting)(source_t *self, bool is_waiting);
    /* The socket on which its messages arrive. */
    reactor_socket_t *(*socket)(source_t *self);
    /* Count the descriptors that the application polls, for which that socket must be read in the background. */
    void (*add_watchers)(source_t *self, int change);
    /* How many messages it is known to have missed. */
    uint64_t (*missed)(source_t *self);
    /* The consumer has closed, and may not use the source again. */
    void (*close)(source_t *self);
} source_ops_t;

struct source {
    const source_ops_t *ops;
    list_t link;                 /* in the receiver's `sources` */
    source_observer_t *observer; /* NULL once the consumer is closed */
    const failure_t *end;        /* why nothing more will come; NULL until then */
    bool is_waiting;             /* as last told to the dispatcher; always false for a live source */
};

static inline void source_init(source_t *self, const source_ops_t *ops, session_receiver_t *receiver,
                               source_observer_t *observer)
{
    *self = (source_t){.ops = ops, .observer = observer};
    list_append(&receiver->sources, &self->link);
}

static inline void source_wake(source_t *self)
{
    if (self->observer)
        self->observer->on_change(self->observer);
}

#endif
