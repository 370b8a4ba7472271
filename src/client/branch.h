/*
 * The part of an XA branch that the dispatcher knows nothing of: its messages to and from live topics. They stay with
 * the connection that did the work, and any session of the same process and home can bring them the decision.
 */
#ifndef CLIENT_BRANCH_H
#define CLIENT_BRANCH_H

#include "client/session.h"
#include "client/xid.h"

typedef enum {
    BRANCH_LOOK,       /* change nothing */
    BRANCH_KEEP_ALONE, /* the dispatcher had no work in it and has forgotten it */
    BRANCH_COMMIT,
    BRANCH_ROLL_BACK,
} branch_action_t;

typedef enum { BRANCH_ABSENT, BRANCH_PRESENT, BRANCH_ALONE } branch_presence_t;

/* Add the session's work on live topics to a branch. This and the next need the mutex. */
zjms_err_t branch_collect(zjms_session_t *session, const zjms_xid_t *xid);
void branches_close(zjms_connection_t *connection);
/* Act on the branch in every connection to that home, and say how it was found. No mutex may be held. */
branch_presence_t branches_act(const home_t *home, const zjms_xid_t *xid, branch_action_t action);

#endif
