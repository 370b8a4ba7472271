/*
 * A live source receives a topic straight from its publishers, or over the network from the relay. No dispatcher holds
 * the unacknowledged messages, so the source retains them itself, and redelivers them after a recover or rollback. Call
 * everything here with the mutex held.
 */
#ifndef CLIENT_RECEIVE_LIVE_SOURCE_H
#define CLIENT_RECEIVE_LIVE_SOURCE_H

#include "base/numbers.h"
#include "client/receive/relay_client.h"

/* What the application has been told of a gap that no message follows. */
typedef struct {
    uint64_t reported_total; /* see subscriber_gap_total */
    bool is_pending;         /* it is to be told once the timer has fired */
    reactor_timer_t timer;
} trailing_gap_t;

/* A message that is kept for possible redelivery. */
typedef struct retained retained_t;

typedef struct live_source {
    source_t source;
    session_receiver_t *receiver;
    subscriber_t *subscriber;
    relay_client_t *relay_client; /* over the network; it owns the subscriber */
    policy_t policy;
    list_t unsettled; /* the retained messages that the application has, in order of delivery */
    list_t returned;  /* those that wait for redelivery, by due time */
    retained_t *spare;
    reactor_timer_t redelivery;
    uint64_t dropped;            /* for reaching max_deliveries; they count as missed */
    uint64_t dropped_unreported; /* those that no later message has reported yet */
    trailing_gap_t trailing_gap;
    arrival_t next;
    retained_t *next_retained; /* the returned message that `next` is a copy of, if any */
} live_source_t;

/* Who decides the fate of unacknowledged messages: a commit in flight, an XA branch, or NULL for the session. */
typedef const void *unacked_owner_t;

extern const source_ops_t live_source_ops;

/* Returns NULL for a source of another kind. */
static inline live_source_t *live_source_of(source_t *source)
{
    return source->ops == &live_source_ops ? CONTAINER_OF(source, live_source_t, source) : NULL;
}

/* Subscribe, wait until the other hosts know of it, and read any last values. The session may be closed meanwhile. */
zjms_err_t live_source_new(session_receiver_t *receiver, source_observer_t *observer, slice_t topic,
                           criteria_t criteria, source_t **source_p);

/* Whether a gap of unknown size follows the message that it last delivered. */
bool live_source_missed_unknown(live_source_t *self);

/* Acknowledge the owner's messages, or release them for redelivery. */
void live_source_acknowledge(live_source_t *self, unacked_owner_t owner);
void live_source_release(live_source_t *self, unacked_owner_t owner, int64_t delay_ms);
void live_source_acknowledge_one(live_source_t *self, retained_t *retained);
void live_source_release_one(live_source_t *self, retained_t *retained, int64_t delay_ms);
/* Pass the session's unacknowledged messages to another owner. Returns false if there were none. */
bool live_source_assign(live_source_t *self, unacked_owner_t owner);

#endif
