/* Acknowledging and giving back what a session has handed over. Everything here needs the mutex. */
#ifndef CLIENT_SETTLE_H
#define CLIENT_SETTLE_H

#include "client/tap.h"

/*
 * A request that is carried out whether or not anyone waits for it, by this dispatcher or the next: a cancel, a recover
 * or a rollback. One that cannot be made for want of memory takes effect when the connection ends.
 */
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

/* Give back all that the session's feeds have handed over, by VERB_RECOVER, or VERB_ROLLBACK with its transaction. */
void settle_give_back_feeds(zjms_session_t *session, verb_t verb, uint64_t transaction, int64_t delay_ms);
/* Give back all that is unsettled, without waiting. */
void settle_recover(zjms_session_t *session, int64_t delay_ms);
void settle_acknowledge_taps(zjms_session_t *session, claimant_t claimant);
void settle_give_back_taps(zjms_session_t *session, claimant_t claimant, int64_t delay_ms);
bool settle_assign_taps(zjms_session_t *session, claimant_t claimant);

/* What a message acknowledges through. NULL without memory. */
acknowledger_t *acknowledger_new(zjms_session_t *session);
void acknowledger_detach(acknowledger_t *self);

#endif
