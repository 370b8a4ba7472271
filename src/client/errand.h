/*
 * A request that is carried out whether or not anyone waits for it, by this dispatcher or the next: a cancel, a recover
 * or a rollback. One that cannot be made for want of memory takes effect when the connection ends.
 * All of this needs the mutex.
 */
#ifndef CLIENT_ERRAND_H
#define CLIENT_ERRAND_H

#include "client/session.h"

typedef struct {
    request_t request;
    list_t link;
    zjms_session_t *session; /* NULL once that has closed */
} errand_t;

/* The caller packs the fields into the request. NULL without memory, which errand_send accepts. */
errand_t *errand_new(zjms_session_t *session, verb_t verb, uint32_t field_count);
void errand_send(errand_t *self);
/* Wait for the session's errands, but not for a dispatcher that is away. */
void errands_await(zjms_session_t *session, const patience_t *patience);
void errands_abandon(zjms_session_t *session);

#endif
