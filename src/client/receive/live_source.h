/*
 * A tap: a consumer's live subscription. With no dispatcher to hold what is not yet acknowledged, it keeps that itself
 * and delivers it again after a recover or rollback. All of this needs the mutex.
 */
#ifndef CLIENT_RECEIVE_LIVE_SOURCE_H
#define CLIENT_RECEIVE_LIVE_SOURCE_H

#include "client/receive/queue_source.h"
#include "link/sub/subscriber.h"

/* In place of a delay: the destination's redelivery_delay. */
#define DEFAULT_DELAY ZJMS_REDELIVERY_DELAY

typedef struct retained retained_t;

typedef struct live_source {
    zjms_consumer_t *consumer;
    subscriber_t *subscriber;
    policy_t policy;
    list_t unsettled; /* in the order that they were handed over */
    list_t returned;  /* by due time */
    retained_t *spare;
    reactor_timer_t redelivery;
    uint64_t dropped;            /* after max_deliveries; they count as missed */
    uint64_t dropped_unreported; /* those that no message has reported yet */
    arrival_t next;
    retained_t *next_retained; /* the returned message that `next` is a copy of */
} live_source_t;

/* Which unsettled messages are meant: those of a local transaction, an XA branch, or NULL for the session's own. */
typedef const void *unacked_owner_t;

zjms_err_t live_source_new(zjms_consumer_t *consumer, slice_t topic, criteria_t criteria, live_source_t **self_p);
void live_source_destroy(live_source_t **self_p);

bool live_source_is_ready(live_source_t *self);
/*
 * Take the next message, which is lent until the tap is next used; NULL when there is none or no memory to keep it.
 * Follow it with live_source_claim or live_source_put_back.
 */
arrival_t *live_source_take(live_source_t *self);
/* It stays unsettled if `must_retain`, and the result then stands for it. */
retained_t *live_source_claim(live_source_t *self, bool must_retain);
/* It comes next, unmarked. */
void live_source_put_back(live_source_t *self);

void live_source_acknowledge(live_source_t *self, unacked_owner_t owner);
void live_source_release(live_source_t *self, unacked_owner_t owner, int64_t delay_ms);
void live_source_acknowledge_one(live_source_t *self, retained_t *retained);
void live_source_release_one(live_source_t *self, retained_t *retained, int64_t delay_ms);
/* Pass the session's own unsettled messages to another claimant. False when there were none. */
bool live_source_assign(live_source_t *self, unacked_owner_t owner);

#endif
