/*
 * The link from a received message to its session, through which the message is acknowledged. It is a separate object,
 * so that a message which the application keeps does not keep the connection and its threads alive.
 */
#ifndef CLIENT_API_ACKNOWLEDGER_H
#define CLIENT_API_ACKNOWLEDGER_H

#include "client/api/session.h"

/* Returns NULL when memory runs out. */
acknowledger_t *acknowledger_new(zjms_session_t *session);
/* Cut the link, because the session is closing. */
void acknowledger_detach(acknowledger_t *self);
/* Get the session that received the message. The caller must release it. */
zjms_err_t acknowledger_session_of(const zjms_message_t *message, zjms_session_t **session_p);

#endif
