/*
 * A queue source receives from the dispatcher, for a queue or a stored subscription. It buffers the prefetched
 * messages, and claims each in the delivery log as the application gets it. It outlives its consumer until all that it
 * delivered is settled. Call everything here with the mutex held.
 */
#ifndef CLIENT_RECEIVE_QUEUE_SOURCE_H
#define CLIENT_RECEIVE_QUEUE_SOURCE_H

#include "base/numbers.h"
#include "client/receive/source.h"
#include "wire/delivery_log.h"

/* The messages of one VERB_DELIVER that the application has not had yet. */
typedef struct {
    list_t link;
    uint64_t turn; /* the delivery log's `turn` when the first of them is next */
    uint32_t left;
    bool is_scanned; /* `arrival` already holds the first of them */
    scan_t messages;
    arrival_t arrival;
} prefetched_t;

/* What a network connection's source has told its dispatcher (report.h). */
typedef struct {
    list_t due_link;   /* in the receivers' `reports_due` while there is more to tell */
    uint64_t received; /* the number after the last message that arrived */
    uint64_t delivered;
    bool is_waiting;
    uint64_t single_acks;        /* how many of the ring's were reported */
    uint64_t confirming_request; /* a reply to this or a later one confirms those */
    request_t sync;              /* makes room in the ring */
    uint64_t syncing_acks;
} report_t;

typedef struct queue_source {
    /* Each message uses these, so they are kept together. */
    source_t source;
    session_receiver_t *receiver;
    uint64_t number;
    consume_mode_t mode;
    bool is_network;
    bool is_stored;
    bool is_attached; /* to the dispatcher that is running now */
    delivery_log_t *delivery_log;
    list_t buffered; /* of prefetched_t */
    uint64_t delivered;
    uint64_t settled; /* deliveries below this are acknowledged or released, or that has been requested */

    list_t link;    /* in the receiver's `queue_sources` */
    buffer_t terms; /* the packed destination, selector and subscription, which never change */
    report_t report;
    bool is_durable;
    intent_t intent;
    request_t attach;
    failure_t end_reason;

    char *delivery_log_name;
    delivery_log_extension_t extension; /* holds a delivery_log_acks_t, for CONSUME_INDIVIDUAL */
    uint64_t unacked_count;             /* how many of its deliveries are in the receiver's `unacked` */
    uint64_t acknowledging;             /* the end of the deliveries that the VERB_ACKNOWLEDGE in flight covers */
    request_t pull;
    int64_t pulled_ms;
    bool found_none;  /* the last pull found no message */
    uint64_t recalls; /* how many came as VERB_RECALL, for tests; in a home, the delivery log's epoch counts them */
} queue_source_t;

extern const source_ops_t queue_source_ops;

/* Returns NULL for a source of another kind, and for NULL. */
static inline queue_source_t *queue_source_of(source_t *source)
{
    return source && source->ops == &queue_source_ops ? CONTAINER_OF(source, queue_source_t, source) : NULL;
}

/* Make a source, and wait until the dispatcher has accepted it. */
zjms_err_t queue_source_new(session_receiver_t *receiver, source_observer_t *observer, slice_t destination,
                            criteria_t criteria, source_t **source_p);
/* Cancel it at the dispatcher. It is freed once nothing is left to settle. */
void queue_source_cancel(queue_source_t *self);
/* Send VERB_CANCEL, again if need be. Over the network it carries the last report, and is resent until answered. */
void queue_source_send_cancel(queue_source_t *self);
/* Stop delivering for good. The reason is this thread's last failure. */
void queue_source_end(queue_source_t *self, zjms_err_t err);
void queue_source_drop_buffered(queue_source_t *self);
/* Pack the last three fields of its VERB_CONSUME. */
void queue_source_pack_terms(const queue_source_t *self, buffer_t *out);
/* Pack a reference to one delivery, in a form that is safe to resend to a restarted dispatcher. */
void queue_source_pack_delivery(const queue_source_t *self, uint64_t number, buffer_t *out);
/* Tell the dispatcher whether the application would take a message at once. */
void queue_source_set_waiting(queue_source_t *self, bool is_waiting);
/* Ask the dispatcher for a message, unless a pull is in flight. The reply wakes the consumer. */
void queue_source_pull(queue_source_t *self);

static inline bool queue_source_is_unsettled(const queue_source_t *self)
{
    return self->delivered > self->settled;
}

queue_source_t *queue_sources_find(receivers_t *receivers, uint64_t number);
/* Handle a VERB_DELIVER. */
void queue_sources_deliver(receivers_t *receivers, scan_t *fields, block_t *frame);
/* Handle a VERB_RECALL. */
void queue_sources_recall(receivers_t *receivers, scan_t *fields);
/* Handle a VERB_ENDED. */
void queue_sources_end(receivers_t *receivers, scan_t *fields);

bool queue_sources_are_unsettled(const session_receiver_t *receiver);
/* Pack the field of a request that lists the unacknowledged deliveries. */
void queue_sources_pack_unacked(const session_receiver_t *receiver, buffer_t *out);
/* Mark all deliveries as settled, because a request that settles them has been sent. */
void queue_sources_mark_settled(session_receiver_t *receiver);
/* Free the sources that have no consumer and nothing to settle. */
void queue_sources_sweep(session_receiver_t *receiver);
/* The link to the dispatcher was lost. */
void queue_sources_lose_link(session_receiver_t *receiver);
/* Attach the sources to a dispatcher that has just answered HELLO. */
void queue_sources_resume(session_receiver_t *receiver);
/* The process is exiting, so let a network connection's dispatcher have the prefetch back unmarked. */
void queue_sources_leave(session_receiver_t *receiver);
void queue_sources_close(session_receiver_t *receiver);

#endif
