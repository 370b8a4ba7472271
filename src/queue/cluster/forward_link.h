/*
 * A stream: a queue's messages going to its partner over one link, exactly once.
 *
 * Each lane goes in the order of its positions, so the receiver need only keep a mark for each lane. A message that
 * someone holds goes in its turn too (unacked_export.h). The partner's first answer on a new link settles all that was
 * in doubt.
 */
#ifndef QUEUE_CLUSTER_FORWARD_LINK_H
#define QUEUE_CLUSTER_FORWARD_LINK_H

#include "queue/backlog/queue_scan.h"
#include "queue/delivery/delivery_range.h"
#include "queue/hosts/host.h"

/* The answer to an offer, with the queue that it names. */
typedef struct {
    offer_answer_t answer;
    uid128_t host;
    uint64_t queue;
} offer_reply_t;

typedef struct forwarder {
    queue_t *queue;
    ranges_t unscanned;                    /* yet to be sent */
    ranges_t confirmed;                    /* the partner has these, though they are not in flight */
    uint64_t handover_end[PRIORITY_COUNT]; /* what its senders wait for lies below */
    uint64_t target_write_batch;           /* the store knows its target, and the floor of its positions, by then */
    engine_timer_t timer;

    struct forward_link {
        uint64_t serial;
        delivery_ranges_t in_flight;
        ranges_t held_in_flight;
        uint64_t sent_end[PRIORITY_COUNT]; /* all below is sent */
        bool has_sent_groups;
        offer_reply_t offer_reply;
        bool has_offer_reply;
        uint32_t offers; /* that are unanswered */
        uint64_t sent_bytes;
        uint64_t offered_bytes; /* `sent_bytes` at the last offer */
        bool was_refused_credit; /* by the last answer */
        uint64_t credit_end;
        int64_t credit_ms;
        int64_t retry_ms;
        int64_t next_offer_ms;
    } forward_link;
} forwarder_t;

/* Take back what is in flight, and forget what the partner said. */
void forward_link_restart(forwarder_t *self);
/* Send what the credit allows, and make an offer if there is a reason to. `wants_offer_reply` is one. */
void forward_link_work(forwarder_t *self, host_t *partner, bool wants_offer_reply);
/* Whether the partner's last word is this, and no other is on its way. */
bool forward_link_was_told(const forwarder_t *self, offer_answer_t answer);
/* Whether the partner's queue or disk is full. */
bool forward_link_lacks_credit(const forwarder_t *self);
/* Find the next messages to pass on, and whether someone holds them. */
queue_scan_result_t forward_link_find_next(forwarder_t *self, page_slice_t *found, bool *is_held_p);
void forward_link_wake_at(forwarder_t *self, int64_t at_ms);

/* What its messages are for. */
static inline slice_t forward_link_name(const queue_t *queue)
{
    return slice_of(queue->successor ? queue->successor : queue->name);
}

#endif
