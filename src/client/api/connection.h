/*
 * What the other classes know of a connection. Its one mutex guards it and everything made from it.
 *
 * Closing releases what it holds in the home; its memory and its mutex last until every handle made from it is
 * destroyed, so that they can be destroyed in any order.
 */
#ifndef CLIENT_API_CONNECTION_H
#define CLIENT_API_CONNECTION_H

#include <zjms/connection.h>

#include "base/fork.h"
#include "client/rpc/rpc_channel.h"
#include "client/util/factory.h"
#include "client/util/worker.h"
#include "link/pub/publisher.h"
#include "registry/client_id.h"
#include "registry/lock.h"

/* Failures on their way to the exception listener. */
typedef struct {
    zjms_exception_listener_t listener;
    void *user;
    list_t reports;
    unsigned report_count;
    worker_t worker;
} exceptions_t;

typedef struct {
    home_lock_t *lock;
    /* The rest is used only in a group. */
    id_claim_t claim;
    reactor_timer_t watch;
    uint64_t generation; /* of the claims, when they were last read */
    bool has_lost;
} client_id_hold_t;

struct zjms_connection {
    atomic_uint references;
    unsigned fork_epoch;
    zjms_factory_t *factory;
    const settings_t *settings;
    reactor_t *reactor;
    home_t *home;
    uid128_t id;
    home_lock_t *lock;
    char *client_id;
    client_id_hold_t client_id_hold;
    list_t in_process; /* guarded by process.c */

    close_guard_t guard;
    bool is_started;
    bool is_used;    /* so it is too late to set a client id */
    bool is_exiting; /* the process is, and its links have ended */
    atomic_bool has_failed;
    failure_t failure; /* why the library closed it; it does not change once `has_failed` */
    rpc_channel_t rpc;
    publisher_t *publisher;
    exceptions_t exceptions;

    list_t sessions; /* until each has finished closing */
    list_t temporaries;
    list_t branches;
    struct _zhashx_t *queue_sources; /* by number */
    struct _zhashx_t *routes;        /* by destination */
    list_t idle_routes;              /* those that nothing refers to, oldest first */
    size_t idle_route_count;
    list_t watched_producers; /* those with a descriptor */
    uint64_t next_sequence;
    uint64_t last_number; /* of its sessions, consumers, transactions and temporary destinations */
};

/* Whether this thread is inside a call that holds a connection's mutex or waits on it. */
extern _Thread_local bool thread_is_in_library;

static inline bool connection_is_inherited(const zjms_connection_t *self)
{
    return fork_happened_since(self->fork_epoch);
}

static inline void connection_lock(zjms_connection_t *self)
{
    thread_is_in_library = true;
    reactor_lock(self->reactor);
}

static inline void connection_unlock(zjms_connection_t *self)
{
    reactor_unlock(self->reactor);
    thread_is_in_library = false;
}

#define error_inherited() \
    error_set(ZJMS_ECLOSED, "this handle was inherited through fork: open a new connection in the child")

/* Begin a public call: on success the mutex is held until connection_leave. */
zjms_err_t connection_enter(zjms_connection_t *self);
/* Returns `err`. */
zjms_err_t connection_leave(zjms_connection_t *self, zjms_err_t err);

/* These three need no mutex. */
zjms_connection_t *connection_retain(zjms_connection_t *self);
void connection_release(zjms_connection_t *self);
/* Close as destroy does: quietly, and from one of its own callbacks too. */
void connection_dispose(zjms_connection_t *self);

/* ZJMS_EDESTINATION for a topic that auto_create forbids. Other destinations pass. */
zjms_err_t connection_check_topic(const zjms_connection_t *self, slice_t destination);
/* Close it in the background, because of this thread's last failure. False when that has to be tried again. */
bool connection_fail(zjms_connection_t *self, zjms_err_t err);
/* Record that `what`, which was made from it, is closed. Needs no mutex. */
void connection_explain_closed(const zjms_connection_t *self, const char *what);
#define error_closed(connection, what) (connection_explain_closed(connection, what), ZJMS_ECLOSED)
/* If another thread is closing it, give that close_timeout to finish. */
void connection_await_close(zjms_connection_t *self);
/* Wake every call that waits on the connection or on one of its sessions. */
void connection_wake(zjms_connection_t *self);
/* Queue this thread's last failure for the exception listener. False when there is none to tell. */
bool connection_report(zjms_connection_t *self, zjms_err_t err);
void exceptions_stop(zjms_connection_t *connection);

#endif
