/* The messages that a session in the mode INDIVIDUAL_ACKNOWLEDGE holds, and the commands that settle them by number. */
#ifndef SHELL_INDIVIDUAL_H
#define SHELL_INDIVIDUAL_H

#include "shell/command.h"

/* Keep a received message, if its session has that mode. A listener may call this. */
zjms_err_t individual_hold(shell_session_t *session, const zjms_message_t *message);
/* Make a call that settles all that the session holds, and forget those messages if it succeeds. */
zjms_err_t individual_settle_all(shell_session_t *session, zjms_err_t (*settle)(zjms_session_t *session));
/* The session must be closed. */
void individual_forget_all(shell_session_t *session);

/* The first word of each is the message's number. */
zjms_err_t individual_acknowledge(call_t *call);
zjms_err_t individual_release(call_t *call);
zjms_err_t individual_reject(call_t *call);

#endif
