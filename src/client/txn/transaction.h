/* A session's open transaction. Everything here needs the mutex. */
#ifndef CLIENT_TXN_TRANSACTION_H
#define CLIENT_TXN_TRANSACTION_H

#include "client/api/session.h"

/* Roll back without waiting, and begin the next. */
void transaction_roll_back(zjms_session_t *session, int64_t delay_ms);
/* Begin the next one; what this one held has been passed on. */
void transaction_reset(zjms_session_t *session);
/* Wait for the callbacks of earlier sends, as must come before a transaction ends. */
zjms_err_t transaction_await_callbacks(zjms_session_t *session, const deadline_t *deadline);
void transaction_lose_link(zjms_session_t *session);

#define error_transaction_lost() \
    error_set(ZJMS_EROLLEDBACK, "the transaction was rolled back, because the dispatcher went away while it was open")

#endif
