/* What the other classes know of a session. Everything here needs the mutex, unless it says otherwise. */
#ifndef CLIENT_API_SESSION_H
#define CLIENT_API_SESSION_H

#include <zjms/session.h>
#include <zjms/xa.h>

#include "client/api/connection.h"
#include "client/receive/unacked.h"
#include "client/send/transaction_buffer.h"

/* A producer, consumer or browser, as its session sees it. */
typedef struct child {
    list_t link;
    void (*interrupt)(struct child *self); /* refuses new calls, and ends the waits of those in progress */
    void (*shut)(struct child *self);      /* releases what it holds and leaves the list; no call is in progress */
} child_t;

/* Non-persistent messages that the dispatcher has surely read once it answers `request` or a later one. */
typedef struct {
    uint64_t request;
    uint64_t count;
} confirm_window_t;

/* How far the session's sends have got. */
typedef struct {
    uint64_t accepted;
    uint64_t published;   /* to live topics, and not yet confirmed */
    bool has_live_copies; /* of messages that count as the dispatcher's, and also need confirming */
    confirm_window_t older;
    confirm_window_t newer;
    failure_t *error; /* the first loss that no call has reported */
    bool error_was_reported;
} confirms_t;

typedef struct {
    uint64_t number; /* 0 until the dispatcher has a part in it */
    uint64_t send_count;
    bool is_rollback_only; /* the dispatcher that had a part in it is gone */
    transaction_buffer_t live_buffer;
    char *id;
    uint64_t id_number; /* the transaction that `id` names */
} transaction_t;

/* Sends that await an answer or a callback. */
typedef struct {
    list_t list;                /* those with callbacks, in the order of the sends */
    struct pending_send *open;  /* the last of them, while it may grow */
    uint64_t issued;            /* how many have joined the list */
    uint64_t completed;         /* and how many have left it */
    struct pending_send *spare; /* for the next follower */
    size_t bytes;
    worker_t worker;
    uint64_t current_producer; /* whose callback is running */
} pending_sends_t;

struct zjms_session {
    atomic_uint references;
    zjms_connection_t *connection;
    list_t link;
    uint64_t number;
    zjms_session_mode_t mode;
    zjms_xa_t *xa; /* NULL unless it is an XA session */
    bool is_in_branch;
    bool has_on_slow;
    zjms_on_slow_t on_slow;
    close_guard_t guard;
    bool is_shutting; /* some thread has taken on closing it */
    acknowledger_t *acknowledger;

    list_t children;
    list_t consumers;
    list_t listening; /* the consumers with listeners */
    list_t runnable;  /* those of them that may have a message, the longest unserved first */
    worker_t listener;
    zjms_consumer_t *current_consumer; /* whose listener is running */

    list_t queue_sources;       /* until they are cancelled and settled */
    list_t background_requests; /* unanswered cancels, recovers and rollbacks */
    unsigned pending_releases;  /* the last two kinds; the feeds hand nothing over meanwhile */
    bool lost_deliveries;       /* a restart took back messages that were not acknowledged */
    unacked_t unacked;
    bool has_unsynced_acks; /* of single messages */

    transaction_t transaction;
    confirms_t confirms;
    pending_sends_t pending_sends;
};

/* These five need no mutex. Unlike the public constructors, session_new leaves time to set a client id. */
zjms_err_t session_new(zjms_connection_t *connection, zjms_session_mode_t mode, bool is_xa, zjms_session_t **self_p);
zjms_session_t *session_retain(zjms_session_t *self);
void session_release(zjms_session_t *self);
/* Close as destroy does: quietly, and from one of its own callbacks too. */
void session_dispose(zjms_session_t *self);
/* ZJMS_OK when it is there and open. */
zjms_err_t session_check(const zjms_session_t *self);

/* Begin a public call: on success the mutex is held until session_leave. */
static inline zjms_err_t session_enter(zjms_session_t *self)
{
    if (!self || connection_is_inherited(self->connection))
        return self ? error_inherited() : error_set(ZJMS_EINVAL, "the session is NULL");
    connection_lock(self->connection);
    if (self->guard.is_closed) {
        connection_unlock(self->connection);
        return error_closed(self->connection, "session");
    }
    close_guard_enter(&self->guard);
    return ZJMS_OK;
}

/* Returns `err`. */
static inline zjms_err_t session_leave(zjms_session_t *self, zjms_err_t err)
{
    close_guard_leave(&self->guard);
    connection_unlock(self->connection);
    return err;
}

/* Close it, or wait while another thread does. Its listener is not running. */
zjms_err_t session_shut(zjms_session_t *self, int64_t deadline_ms);
zjms_err_t session_check_domain(const zjms_session_t *self, bool is_queue);
/* For one of its calls: send_timeout, but never less than a running dispatcher needs. */
deadline_t session_deadline(zjms_session_t *self);
/* Have each consumer look again at whether it can deliver. */
void session_wake_consumers(zjms_session_t *self);

static inline bool session_is_calling_back(const zjms_session_t *self)
{
    return worker_is_caller(&self->listener) || worker_is_caller(&self->pending_sends.worker);
}

/* Whether its work now belongs to a transaction, local or global. */
static inline bool session_is_in_transaction(const zjms_session_t *self)
{
    return self->xa ? self->is_in_branch : self->mode == ZJMS_SESSION_TRANSACTED;
}

static inline bool session_acknowledges_manually(const zjms_session_t *self)
{
    return self->mode == ZJMS_CLIENT_ACKNOWLEDGE || self->mode == ZJMS_INDIVIDUAL_ACKNOWLEDGE;
}

/* Whether it now acknowledges each message by itself. */
static inline bool session_is_automatic(const zjms_session_t *self)
{
    return !session_acknowledges_manually(self) && !session_is_in_transaction(self);
}

#endif
