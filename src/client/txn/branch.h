/*
 * The part of an XA branch that the dispatcher does not hold: its messages to and from live topics. They stay with
 * the connection that did the work, and any session of the same process and home can bring them the decision.
 */
#ifndef CLIENT_TXN_BRANCH_H
#define CLIENT_TXN_BRANCH_H

#include "client/api/session.h"
#include "client/util/xid.h"

/* Add the session's work on live topics to a branch. This and the next two need the mutex. */
zjms_err_t branch_collect(zjms_session_t *session, const zjms_xid_t *xid);
bool branch_has_work(zjms_connection_t *connection, const zjms_xid_t *xid);
void branches_close(zjms_connection_t *connection);
/* Bring the decision to every connection to that home. No mutex may be held. */
void branches_decide(const home_t *home, const zjms_xid_t *xid, bool is_committed);

#endif
