/*
 * A scope is the state that all parts of one connection share: its mutex, settings, home and RPC channel. The folders
 * below api/ are given a scope, and never see the connection or its sessions.
 *
 * The reactor's mutex guards the connection and everything made from it. "The mutex" in src/client means that one.
 */
#ifndef CLIENT_RPC_SCOPE_H
#define CLIENT_RPC_SCOPE_H

#include "base/config/settings.h"
#include "base/fork.h"
#include "client/rpc/exceptions.h"
#include "client/rpc/rpc_channel.h"
#include "client/rpc/transport.h"

struct scope {
    block_t life; /* the connection's reference count */
    unsigned fork_epoch;
    const settings_t *settings;
    reactor_t *reactor;
    const transport_t *transport;
    home_t *home; /* NULL for a network connection */
    uid128_t id;
    char *client_id;
    char *user; /* NULL unless the connection logs in */
    char *password;
    uid128_t secret; /* proves that `id` is its own (wire/login.h) */

    close_guard_t guard;
    bool is_used;    /* it is too late to set a client id */
    bool is_exiting; /* the process is exiting, and the links are closed */
    rpc_channel_t rpc;
    exceptions_t exceptions;
    uint64_t last_number; /* numbers the sessions, producers, consumers and transactions */
    size_t temporary_count;
    uint64_t temporaries_deleted;
};

/* Whether this thread is inside a call that holds a connection's mutex or waits on it. */
extern _Thread_local bool thread_is_in_library;

/* Whether the scope was copied from a parent process by fork. */
static inline bool scope_is_inherited(const scope_t *self)
{
    return fork_happened_since(self->fork_epoch);
}

static inline void scope_lock(scope_t *self)
{
    thread_is_in_library = true;
    reactor_lock(self->reactor);
}

static inline void scope_unlock(scope_t *self)
{
    reactor_unlock(self->reactor);
    thread_is_in_library = false;
}

/* The deadline of a request: send_timeout from now, but never less than REPLY_GRACE_MS. */
deadline_t scope_request_deadline(const scope_t *self, close_guard_t *guard);
/* Fail with ZJMS_EDESTINATION for a topic that auto_create forbids. Other destinations pass. */
static inline zjms_err_t scope_check_topic(const scope_t *self, slice_t destination)
{
    return self->transport->check_topic(self, destination);
}

/* Whether both use one host's dispatcher, and so the same XA branches. It needs no mutex for XA sessions' scopes. */
bool scope_shares_dispatcher(const scope_t *self, const scope_t *other);
/* Fail with ZJMS_EDESTINATION for a temporary destination of a host that the connection has moved away from. */
zjms_err_t scope_check_not_left_behind(const scope_t *self, slice_t destination);

static inline bool scope_is_network(const scope_t *self)
{
    return self->home == NULL;
}

static inline bool scope_may_have_dispatcher(const scope_t *self)
{
    return self->transport->may_have_dispatcher(self);
}

/* Where the dispatcher is, for error messages: the home, or the first address. */
static inline const char *scope_place(const scope_t *self)
{
    return self->home ? self->home->path : self->settings->url[0];
}

/* This changes when a temporary destination is known to have been deleted. */
static inline uint64_t scope_temporaries_generation(const scope_t *self)
{
    return self->home ? registry_generation(self->home, REGISTRY_TEMPORARIES) : self->temporaries_deleted;
}

#endif
