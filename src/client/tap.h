/*
 * A tap: a consumer's live subscription. With no dispatcher to hold what is not yet acknowledged, it keeps that itself
 * and delivers it again after a recover or rollback. All of this needs the mutex.
 */
#ifndef CLIENT_TAP_H
#define CLIENT_TAP_H

#include "client/feed.h"
#include "link/sub/subscriber.h"

/* In place of a delay: the destination's redelivery_delay. */
#define USUAL_DELAY ZJMS_REDELIVERY_DELAY

typedef struct kept kept_t;

typedef struct tap {
    zjms_consumer_t *consumer;
    subscriber_t *subscriber;
    policy_t policy;
    list_t unsettled; /* in the order that they were handed over */
    list_t returned;  /* by due time */
    kept_t *spare;
    reactor_timer_t redelivery;
    uint64_t dropped;        /* after max_deliveries; they count as missed */
    uint64_t dropped_untold; /* those that no message has reported yet */
    arrival_t next;
    kept_t *next_kept; /* the returned message that `next` is a copy of */
} tap_t;

/* Which unsettled messages are meant: those of a local transaction, an XA branch, or NULL for the session's own. */
typedef const void *claimant_t;

zjms_err_t tap_new(zjms_consumer_t *consumer, slice_t topic, criteria_t criteria, tap_t **self_p);
void tap_destroy(tap_t **self_p);

bool tap_is_ready(tap_t *self);
/*
 * Take the next message, which is lent until the tap is next used; NULL when there is none or no memory to keep it.
 * Follow it with tap_hand_over or tap_put_back.
 */
arrival_t *tap_take(tap_t *self);
/* It stays unsettled if `must_keep`, and the result then stands for it. */
kept_t *tap_hand_over(tap_t *self, bool must_keep);
/* It comes next, unmarked. */
void tap_put_back(tap_t *self);

void tap_acknowledge(tap_t *self, claimant_t claimant);
void tap_give_back(tap_t *self, claimant_t claimant, int64_t delay_ms);
void tap_acknowledge_one(tap_t *self, kept_t *kept);
void tap_give_back_one(tap_t *self, kept_t *kept, int64_t delay_ms);
/* Pass the session's own unsettled messages to another claimant. False when there were none. */
bool tap_assign(tap_t *self, claimant_t claimant);

#endif
