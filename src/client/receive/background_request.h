/*
 * A background request is a cancel, recover, release or rollback that needs no caller to wait for it. It is resent to a
 * restarted dispatcher. If memory runs out before it is sent, the same thing happens when the connection ends. Call
 * these with the mutex held.
 */
#ifndef CLIENT_RECEIVE_BACKGROUND_REQUEST_H
#define CLIENT_RECEIVE_BACKGROUND_REQUEST_H

#include "client/receive/receiver.h"

typedef struct {
    request_t request;
    list_t link;
    session_receiver_t *receiver; /* NULL once the session has closed */
} background_request_t;

/*
 * The caller packs the fields into `request`. Returns NULL when memory runs out, which background_request_send accepts.
 */
background_request_t *background_request_new(session_receiver_t *receiver, verb_t verb, uint32_t field_count);
void background_request_send(background_request_t *self);
/* Wait for the replies to the session's background requests. If the dispatcher is away, return at once, or over the
 * network soon. */
void background_requests_await(session_receiver_t *receiver, const deadline_t *deadline);
void background_requests_abandon(session_receiver_t *receiver);

#endif
