/*
 * A request that is carried out whether or not anyone waits for it, by this dispatcher or the next: a cancel, a recover
 * or a rollback. One that cannot be made for want of memory takes effect when the connection ends.
 * All of this needs the mutex.
 */
#ifndef CLIENT_RECEIVE_BACKGROUND_REQUEST_H
#define CLIENT_RECEIVE_BACKGROUND_REQUEST_H

#include "client/api/session.h"

typedef struct {
    request_t request;
    list_t link;
    zjms_session_t *session; /* NULL once that has closed */
} background_request_t;

/* The caller packs the fields into the request. NULL without memory, which background_request_send accepts. */
background_request_t *background_request_new(zjms_session_t *session, verb_t verb, uint32_t field_count);
void background_request_send(background_request_t *self);
/* Wait for the session's errands, but not for a dispatcher that is away. */
void background_requests_await(zjms_session_t *session, const deadline_t *deadline);
void background_requests_abandon(zjms_session_t *session);

#endif
