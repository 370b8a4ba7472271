/* A message's way back to its session. It lives apart, so that a kept message keeps no connection's threads alive. */
#ifndef CLIENT_ACKNOWLEDGER_H
#define CLIENT_ACKNOWLEDGER_H

#include "client/session.h"

/* NULL without memory. */
acknowledger_t *acknowledger_new(zjms_session_t *session);
/* The session is closing. */
void acknowledger_detach(acknowledger_t *self);

#endif
