/* Acknowledging and giving back what a session has handed over. Everything here needs the mutex. */
#ifndef CLIENT_RECEIVE_SETTLE_H
#define CLIENT_RECEIVE_SETTLE_H

#include "client/receive/live_source.h"

/* Give back all that the session's feeds have handed over, by VERB_RECOVER, or VERB_ROLLBACK with its transaction. */
void settle_release_queued(zjms_session_t *session, verb_t verb, uint64_t transaction, int64_t delay_ms);
/* Give back all that is unsettled, without waiting. */
void settle_recover(zjms_session_t *session, int64_t delay_ms);
void settle_acknowledge_live(zjms_session_t *session, unacked_owner_t owner);
void settle_release_live(zjms_session_t *session, unacked_owner_t owner, int64_t delay_ms);
bool settle_assign_live(zjms_session_t *session, unacked_owner_t owner);
/* Wait until the store has what was acknowledged or released one by one. */
zjms_err_t settle_sync(zjms_session_t *session, const deadline_t *deadline);

/* As zjms_session_recover, but with this delay, of 2 ms or more, where no redelivery_delay is set. It takes the mutex.
 */
zjms_err_t session_recover_by_default_after(zjms_session_t *self, int64_t delay_ms);

#endif
