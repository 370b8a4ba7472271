/*
 * The receiving side of one session: its consumers' sources, and what it has delivered but not yet settled.
 * Use it with the mutex held.
 */
#ifndef CLIENT_RECEIVE_RECEIVER_H
#define CLIENT_RECEIVE_RECEIVER_H

#include <zjms/session.h>

#include "client/receive/unacked.h"
#include "client/rpc/scope.h"
#include "message/encoded_message.h"

/* In place of a delay: the destination's redelivery_delay. */
#define DEFAULT_DELAY ZJMS_REDELIVERY_DELAY

/* The receivers of all of a connection's sessions. */
typedef struct {
    scope_t *scope;
    list_t list;
    struct _zhashx_t *queue_sources; /* by number, to route what the dispatcher delivers */
    struct _zhashx_t *relay_clients; /* the same, for a network connection's live sources */
    list_t reports_due;              /* of queue sources (report.h) */
    reactor_timer_t report_timer;
    size_t local_subscriber_count;
    reactor_timer_t subscriber_review; /* runs while there are any */
} receivers_t;

typedef struct {
    scope_t *scope;
    close_guard_t *guard; /* the session's */
    receivers_t *all;
    list_t link;
    zjms_session_mode_t mode;
    acknowledger_t *acknowledger;
    bool has_on_slow; /* `on_slow` replaces the topic's setting */
    zjms_on_slow_t on_slow;

    list_t sources;             /* of both kinds, while their consumers are open */
    list_t queue_sources;       /* until they are cancelled and settled */
    list_t background_requests; /* the cancels, recovers and rollbacks that have no reply yet */
    unsigned pending_releases;  /* those that are not cancels; queue sources deliver nothing while there are any */
    bool lost_deliveries;       /* a restarted dispatcher took back unacknowledged messages */
    unacked_t unacked;
    bool has_unsynced_acks; /* single messages were settled, and the store may not have that yet */
    unsigned pending_syncs; /* calls that wait for the store to have them */
    bool has_lost_acks;     /* a network link broke before some of those were synced */
} session_receiver_t;

/* These two need no mutex. */
void receivers_init(receivers_t *self, scope_t *scope);
void receivers_free(receivers_t *self);

/* It joins `all`, until session_receiver_unlink. */
void session_receiver_init(session_receiver_t *self, receivers_t *all, close_guard_t *guard, zjms_session_mode_t mode);
void session_receiver_unlink(session_receiver_t *self);
/* Needs no mutex. */
void session_receiver_free(session_receiver_t *self);
/* Have each consumer check again whether it can deliver. */
void session_receiver_wake(session_receiver_t *self);

static inline bool session_receiver_acknowledges_manually(const session_receiver_t *self)
{
    return self->mode == ZJMS_CLIENT_ACKNOWLEDGE || self->mode == ZJMS_INDIVIDUAL_ACKNOWLEDGE;
}

#endif
