/*
 * Publishes a committed transaction's messages to live subscribers, for a network connection. The dispatcher has given
 * them only to the stored subscriptions. Nothing is sent twice, so what a broken link loses is a gap for the
 * subscribers. Call these with the mutex held.
 */
#ifndef CLIENT_SEND_RELAYED_COMMIT_H
#define CLIENT_SEND_RELAYED_COMMIT_H

#include "client/rpc/scope.h"

/* Zero it, then set `deadline`. With a NULL one, nothing waits. */
typedef struct {
    const deadline_t *deadline;
    scope_t *scope;
    batch_t batch; /* the open one */
    buffer_t messages;
    size_t unanswered_size;
} relayed_commit_t;

/* The message must be encoded, and its destination must last until the end. */
zjms_err_t relayed_commit_add(relayed_commit_t *self, scope_t *scope, const outgoing_t *message);
/* Send the rest, and wait until the dispatcher has it. */
zjms_err_t relayed_commit_end(relayed_commit_t *self);

#endif
