/* A session, as the other public classes see it. Call these with the mutex held, unless a comment says otherwise. */
#ifndef CLIENT_API_SESSION_H
#define CLIENT_API_SESSION_H

#include <zjms/session.h>
#include <zjms/xa.h>

#include "client/api/connection.h"

/* A producer, consumer or browser, as its session sees it. The session closes it in two steps. */
typedef struct child {
    list_t link;
    void (*interrupt)(struct child *self); /* refuses new calls, and ends the waits of those in progress */
    void (*shut)(struct child *self);      /* once no call is in progress, frees its resources and leaves the list */
} child_t;

struct zjms_session {
    block_t life; /* the reference count */
    zjms_connection_t *connection;
    scope_t *scope; /* the connection's */
    list_t link;
    zjms_session_mode_t mode;
    zjms_xa_t *xa; /* NULL unless it is an XA session */
    bool is_in_branch;
    close_guard_t guard;
    bool is_shutting; /* a thread has begun session_shut */

    list_t children;
    list_t consumers;
    list_t listening; /* the consumers that have listeners */
    list_t runnable;  /* those of them that may have a message, in the order in which they will be served */
    worker_t listener;
    zjms_consumer_t *current_consumer; /* the one whose listener is running */

    session_sender_t sender;
    session_receiver_t receiver;
    transaction_t transaction;
};

/* These five need no mutex. After session_new, unlike the public constructors, a client id can still be set. */
zjms_err_t session_new(zjms_connection_t *connection, zjms_session_mode_t mode, bool is_xa, zjms_session_t **self_p);
zjms_session_t *session_retain(zjms_session_t *self);
void session_release(zjms_session_t *self);
/* Close it as destroy does: report no error, and allow the caller to be one of its own callbacks. */
void session_dispose(zjms_session_t *self);
/* Fail if the session is NULL, inherited or closed. */
zjms_err_t session_check(const zjms_session_t *self);

/* Begin a public call. On success this takes the mutex, until session_leave. */
static inline zjms_err_t session_enter(zjms_session_t *self)
{
    if (!self || scope_is_inherited(self->scope))
        return self ? error_inherited() : error_set(ZJMS_EINVAL, "the session is NULL");
    scope_lock(self->scope);
    if (self->guard.is_closed) {
        scope_unlock(self->scope);
        return error_closed(self->connection, "session");
    }
    close_guard_enter(&self->guard);
    return ZJMS_OK;
}

/* End a public call, and return `err`. */
static inline zjms_err_t session_leave(zjms_session_t *self, zjms_err_t err)
{
    close_guard_leave(&self->guard);
    scope_unlock(self->scope);
    return err;
}

/* Close the session, or wait while another thread does. Its listener must not be running. */
zjms_err_t session_shut(zjms_session_t *self, int64_t deadline_ms);
/* Fail if the session's factory allows only queues and this is a topic, or the reverse. */
zjms_err_t session_check_domain(const zjms_session_t *self, bool is_queue);

static inline deadline_t session_deadline(zjms_session_t *self)
{
    return scope_request_deadline(self->scope, &self->guard);
}

/* Whether the calling thread is in one of the session's listeners or send callbacks. */
static inline bool session_is_calling_back(const zjms_session_t *self)
{
    return worker_is_caller(&self->listener) || worker_is_caller(&self->sender.pending_sends.worker);
}

/* Whether its work now belongs to a transaction, local or XA. */
static inline bool session_is_in_transaction(const zjms_session_t *self)
{
    return self->xa ? self->is_in_branch : self->mode == ZJMS_SESSION_TRANSACTED;
}

/* Whether it now acknowledges each message automatically. */
static inline bool session_is_automatic(const zjms_session_t *self)
{
    return !session_receiver_acknowledges_manually(&self->receiver) && !session_is_in_transaction(self);
}

#endif
