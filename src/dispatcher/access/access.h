/*
 * Decides what each client may do. A link from the network must log in, and a local one may. From then on each of its
 * commands must pass its rule (rules.h) and its user's limits. A local link that has not logged in may do anything,
 * since it could as well read the home.
 *
 * A client is named by its client_t. Like the engine, this folder aborts when memory runs out.
 */
#ifndef DISPATCHER_ACCESS_ACCESS_H
#define DISPATCHER_ACCESS_ACCESS_H

#include "base/config/settings.h"
#include "directory/naming.h"
#include "directory/users.h"
#include "dispatcher/net/peer.h"

typedef struct access access_t;

/* These point to the dispatcher's own fields, which are filled in later or may change. */
typedef struct {
    const settings_t *const *settings;
    engine_t *const *engine;
    naming_t *const *naming;
    const char *host_label;
    const char *server_key; /* the public one; empty if this host has none */
    int wake_fd;
    void *user;
    peer_t *(*find_peer)(void *user, uint64_t number);
} access_config_t;

access_t *access_new(const access_config_t *config);
/* Call it before the engine and the routers go. */
void access_destroy(access_t **self_p);
/* Take any entry of the directory. Whatever a user loses by it ends at once. */
void access_learn(access_t *self, const entry_t *entry);
/* Finish logins and enforce the memory limits. Call it before reading commands. */
void access_work(access_t *self, int64_t now_ms);
/* Close the connections that are late in logging in, and return when the next call of either is due. */
int64_t access_deadline(access_t *self);

void access_connect(access_t *self, peer_t *peer, client_t *client);
void access_disconnect(access_t *self, const client_t *client);
/* Whether to go on and handle the command, whose request number may have changed. Otherwise it has been dealt with. */
bool access_admit(access_t *self, peer_t *peer, client_t *client, command_t *command);
/* Handle a VERB_ADMIN about users, or return false. */
bool access_handle_admin(access_t *self, peer_t *peer, client_t *client, const command_t *command);

/*
 * For those who serve a client outside the engine: whether it has the right, on every topic that a wildcard could
 * match. Its own temporary destinations need no grant. This neither logs nor sets an error. After a revocation, ask
 * again when access_revocations has changed.
 */
bool access_allows(const access_t *self, const client_t *client, right_t right, slice_t destination);
bool access_manages_system(const access_t *self, const client_t *client);
uint64_t access_revocations(const access_t *self);
/* How many temporary destinations its user has here, for the caller to keep. It lasts as long as `self`. */
uint64_t *access_temporary_count(const access_t *self, const client_t *client);

#endif
