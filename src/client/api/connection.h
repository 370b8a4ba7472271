/*
 * A connection, as the other public classes see it. Call these with the mutex held, unless a comment says otherwise.
 *
 * Closing releases what the connection holds in the home. Its memory and its mutex last until every handle made from it
 * is destroyed, so that handles can be destroyed in any order.
 */
#ifndef CLIENT_API_CONNECTION_H
#define CLIENT_API_CONNECTION_H

#include <zjms/connection.h>

#include "client/rpc/client_id.h"
#include "client/txn/branch.h"
#include "client/util/factory.h"

struct zjms_connection {
    scope_t scope;
    zjms_factory_t *factory;
    home_lock_t *lock; /* shows other processes that the connection is alive */
    client_id_hold_t client_id_hold;
    list_t in_process; /* guarded by the mutex of process.c */

    bool is_started;
    atomic_bool has_failed;
    failure_t failure; /* why the library closed it; constant once `has_failed` is set */

    list_t sessions; /* each stays until it has finished closing */
    list_t temporaries;
    list_t watched_producers; /* those with a descriptor */
    send_routes_t routes;
    receivers_t receivers;
    branches_t branches;
};

/* Their `user` is the connection. */
extern const rpc_handlers_t connection_rpc_handlers;

#define error_inherited() \
    error_set(ZJMS_ECLOSED, "this handle was inherited through fork: open a new connection in the child")

/* Begin a public call. On success this takes the mutex, until connection_leave. */
zjms_err_t connection_enter(zjms_connection_t *self);
/* End a public call, and return `err`. */
zjms_err_t connection_leave(zjms_connection_t *self, zjms_err_t err);

/* These three need no mutex. */
zjms_connection_t *connection_retain(zjms_connection_t *self);
void connection_release(zjms_connection_t *self);
/* Close it as destroy does: report no error, and allow the caller to be one of its own callbacks. */
void connection_dispose(zjms_connection_t *self);

/* Set the error detail to say that `what`, a part of this connection, is closed. Needs no mutex. */
void connection_explain_closed(const zjms_connection_t *self, const char *what);
#define error_closed(connection, what) (connection_explain_closed(connection, what), ZJMS_ECLOSED)
/* If another thread is closing it, wait up to close_timeout for that to finish. */
void connection_await_close(zjms_connection_t *self);
/* Close it in the background, because of this thread's last failure. Returns false if no thread could be started. */
bool connection_fail(void *connection, zjms_err_t err);
/* Wake every call that waits on the connection or on one of its sessions, and update its producers' descriptors. */
void connection_wake(void *connection);

/* Tell the dispatcher, if it is connected, that the connection ends in good order. The mutex is held. */
void connection_say_bye(zjms_connection_t *self, const deadline_t *deadline);

#endif
