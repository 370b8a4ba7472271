/*
 * A request that is carried out whether or not anyone waits for it, by this dispatcher or the next: a cancel, a recover
 * or a rollback. One that cannot be made for want of memory takes effect when the connection ends.
 * All of this needs the mutex.
 */
#ifndef CLIENT_RECEIVE_BACKGROUND_REQUEST_H
#define CLIENT_RECEIVE_BACKGROUND_REQUEST_H

#include "client/receive/receiver.h"

typedef struct {
    request_t request;
    list_t link;
    session_receiver_t *receiver; /* NULL once that has closed */
} background_request_t;

/* The caller packs the fields into the request. NULL without memory, which background_request_send accepts. */
background_request_t *background_request_new(session_receiver_t *receiver, verb_t verb, uint32_t field_count);
void background_request_send(background_request_t *self);
/* Wait for the session's errands, but not for a dispatcher that is away. */
void background_requests_await(session_receiver_t *receiver, const deadline_t *deadline);
void background_requests_abandon(session_receiver_t *receiver);

#endif
