/*
 * A feed: a consumer's dealings with the dispatcher, for a queue or a stored subscription. It buffers what is
 * delivered and claims each message in the ledger. It outlives its consumer until all that it handed over is settled.
 * All of this needs the mutex.
 */
#ifndef CLIENT_RECEIVE_QUEUE_SOURCE_H
#define CLIENT_RECEIVE_QUEUE_SOURCE_H

#include "client/api/session.h"
#include "wire/delivery_log.h"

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

/* What is left of one VERB_DELIVER. */
typedef struct {
    list_t link;
    uint64_t turn; /* what the ledger shows when its first message is the next to hand over */
    uint32_t left;
    bool is_scanned; /* `arrival` has that message's item */
    scan_t messages;
    arrival_t arrival;
} prefetched_t;

typedef struct queue_source {
    list_t link;
    zjms_session_t *session;
    zjms_consumer_t *consumer; /* NULL once that is closed */
    uint64_t number;
    consume_mode_t mode;
    buffer_t
        terms; /* for queue_source_pack_terms; the destination is first, but for a subscription's intent and wait */
    bool is_stored;
    bool is_durable;
    intent_t intent;
    request_t attach;
    bool is_attached; /* to the present dispatcher */
    bool has_ended;
    failure_t end; /* why nothing more will come */

    delivery_log_t *delivery_log;
    char *delivery_log_name;
    delivery_log_extension_t extension; /* its delivery_log_acks_t, for CONSUME_INDIVIDUAL */
    uint64_t unacked_count;             /* of its deliveries in the session's `unacked` */
    list_t buffered;
    uint64_t delivered;
    uint64_t settled; /* deliveries below this are acknowledged or given back, or a request for that is on its way */
    uint64_t acknowledging; /* how far the unanswered VERB_ACKNOWLEDGE reaches */
    bool is_waiting;
    request_t pull;
    int64_t pulled_ms;
    bool found_none; /* the last pull did */
} queue_source_t;

/* Make a feed and wait until the dispatcher has accepted it. */
zjms_err_t queue_source_new(zjms_consumer_t *consumer, slice_t destination, criteria_t criteria,
                            queue_source_t **self_p);
/* Its consumer has closed. */
void queue_source_cancel(queue_source_t **self_p);
/* Nothing more will come, for the reason that is this thread's last failure. */
void queue_source_end(queue_source_t *self, zjms_err_t err);
void queue_source_drop_buffered(queue_source_t *self);
/* Pack the last three fields of its VERB_CONSUME. */
void queue_source_pack_terms(const queue_source_t *self, buffer_t *out);
/* Pack an entry of a `taken` field, in a form that is safe to resend. */
void queue_source_pack_delivery(const queue_source_t *self, uint64_t number, buffer_t *out);

/* The message that can be handed over next, lent until the feed is next used; NULL when there is none. */
arrival_t *queue_source_peek(queue_source_t *self);
/* Claim the message that queue_source_peek gave. False when the dispatcher has just taken it back. */
bool queue_source_claim(queue_source_t *self);
/* Follows each claim, and its acknowledgement if that comes at once. */
void queue_source_request_flow(queue_source_t *self);
/* Acknowledge all that was handed over, without waiting. */
void queue_source_acknowledge(queue_source_t *self);
/* Tell the dispatcher whether the application would take a message at once. */
void queue_source_set_waiting(queue_source_t *self, bool is_waiting);
/* Ask whether a message is to be had, unless that has been asked. The answer wakes the consumer. */
void queue_source_pull(queue_source_t *self);

static inline bool queue_source_is_unsettled(const queue_source_t *self)
{
    return self->delivered > self->settled;
}

struct _zhashx_t *queue_sources_new_table(void);
queue_source_t *queue_sources_find(zjms_connection_t *connection, uint64_t number);
/* Handle a VERB_DELIVER and a VERB_ENDED. */
void queue_sources_deliver(zjms_connection_t *connection, scan_t *fields, block_t *frame);
void queue_sources_end(zjms_connection_t *connection, scan_t *fields);

bool queue_sources_are_unsettled(const zjms_session_t *session);
/* Pack the `taken` field. */
void queue_sources_pack_unacked(const zjms_session_t *session, buffer_t *out);
/* What was handed over is now another request's business. */
void queue_sources_mark_settled(zjms_session_t *session);
/* Free the feeds that have no consumer and nothing to settle. */
void queue_sources_sweep(zjms_session_t *session);
void queue_sources_lose_link(zjms_session_t *session);
void queue_sources_resume(zjms_session_t *session);
void queue_sources_close(zjms_session_t *session);

#endif
