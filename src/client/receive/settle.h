/*
 * Settling all that a session has delivered: acknowledging it, or releasing it for redelivery.
 * Call these with the mutex held.
 */
#ifndef CLIENT_RECEIVE_SETTLE_H
#define CLIENT_RECEIVE_SETTLE_H

#include "client/receive/live_source.h"
#include "client/receive/queue_source.h"

/* Acknowledge everything, and wait until the dispatcher has stored that. */
zjms_err_t settle_acknowledge(session_receiver_t *receiver);
/* The same without waiting. If a request was needed, `request_p` gets it, for ack_request_finish. */
zjms_err_t settle_begin_acknowledge(session_receiver_t *receiver, request_t **request_p);
/* Release everything, without waiting. */
void settle_recover(session_receiver_t *receiver, int64_t delay_ms);
/* Wait until the store has the acknowledgements and releases of single messages. */
zjms_err_t settle_sync(session_receiver_t *receiver, const deadline_t *deadline);

/* Release the queue sources' deliveries, by VERB_RECOVER or by VERB_ROLLBACK of `transaction`. */
void settle_release_queued(session_receiver_t *receiver, verb_t verb, uint64_t transaction, int64_t delay_ms);
/* These apply live_source_acknowledge, live_source_release and live_source_assign to each live source. */
void settle_acknowledge_live(session_receiver_t *receiver, unacked_owner_t owner);
void settle_release_live(session_receiver_t *receiver, unacked_owner_t owner, int64_t delay_ms);
bool settle_assign_live(session_receiver_t *receiver, unacked_owner_t owner);

#endif
