/*
 * A forward link sends a queue's messages to its partner over one link, exactly once.
 *
 * Each priority level is sent in order of position, so the receiver needs only one watermark per level: the next
 * position that it expects. A message that is held is sent in its turn too (unacked_export.h). On a new link, the
 * partner's first reply resolves all that was in doubt.
 */
#ifndef QUEUE_CLUSTER_FORWARD_LINK_H
#define QUEUE_CLUSTER_FORWARD_LINK_H

#include "queue/backlog/queue_scan.h"
#include "queue/delivery/delivery_range.h"
#include "queue/hosts/host.h"

/* This is the reply to an offer, with the queue that it names. */
typedef struct {
    offer_answer_t answer;
    uid128_t host;
    uint64_t queue;
} offer_reply_t;

typedef struct forwarder {
    queue_t *queue;
    ranges_t unscanned;                    /* These have yet to be sent. */
    ranges_t confirmed;                    /* The partner got these over an earlier link, so they can be removed. */
    uint64_t handover_end[PRIORITY_COUNT]; /* Its senders wait until all below this is passed on. */
    uint64_t overdue_end[PRIORITY_COUNT];  /* A request gave up waiting for those below this; see forward_wait.h. */
    uint64_t target_write_batch;           /* Once this is synced, the store has the target and the position base. */
    engine_timer_t timer;

    struct forward_link {
        uint64_t serial;
        delivery_ranges_t in_flight;
        ranges_t held_in_flight;
        uint64_t sent_end[PRIORITY_COUNT];      /* Everything below this has been sent. */
        uint64_t confirmed_end[PRIORITY_COUNT]; /* The partner has stored everything below this. */
        bool has_sent_groups;
        offer_reply_t offer_reply;
        bool has_offer_reply;
        uint32_t offers; /* This counts the unanswered offers. */
        uint64_t sent_bytes;
        uint64_t offered_bytes;  /* This was `sent_bytes` at the last offer. */
        bool was_refused_credit; /* by the last answer */
        uint64_t credit_end;
        int64_t credit_ms;
        int64_t retry_ms;
        int64_t next_offer_ms;
    } forward_link;
} forwarder_t;

/* Take back the messages in flight, and forget the partner's replies. */
void forward_link_restart(forwarder_t *self);
/* Send what the credit allows, and make an offer if one is needed or `wants_offer_reply` is set. */
void forward_link_work(forwarder_t *self, host_t *partner, bool wants_offer_reply);
/* Return whether this is the partner's latest answer, with no other on its way. */
bool forward_link_was_told(const forwarder_t *self, offer_answer_t answer);
/* Return whether the partner's queue or disk is full. */
bool forward_link_lacks_credit(const forwarder_t *self);
/* Find the next messages to forward, and whether they are held. */
queue_scan_result_t forward_link_find_next(forwarder_t *self, page_slice_t *found, bool *is_held_p);
void forward_link_wake_at(forwarder_t *self, int64_t at_ms);

/* Return the name of the queue that this one's messages are meant for. */
static inline slice_t forward_link_name(const queue_t *queue)
{
    return slice_of(queue->successor ? queue->successor : queue->name);
}

#endif
