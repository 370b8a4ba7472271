/* A message's way back to its session. It lives apart, so that a kept message keeps no connection's threads alive. */
#ifndef CLIENT_API_ACKNOWLEDGER_H
#define CLIENT_API_ACKNOWLEDGER_H

#include "client/api/session.h"

/* NULL without memory. */
acknowledger_t *acknowledger_new(zjms_session_t *session);
/* The session is closing. */
void acknowledger_detach(acknowledger_t *self);
/* The session that received the message, retained. */
zjms_err_t acknowledger_session_of(const zjms_message_t *message, zjms_session_t **session_p);

#endif
