/*
 * Does for each network client what a local program does for itself in the home: it holds the client id, records the
 * temporary destinations, and reads the registry. In place of a lock, heartbeats show that the client is alive.
 *
 * Like the engine, this folder aborts when memory runs out.
 */
#ifndef DISPATCHER_NETWORK_NETWORK_H
#define DISPATCHER_NETWORK_NETWORK_H

#include "dispatcher/access/access.h"
#include "registry/home.h"

typedef struct network network_t;

typedef struct {
    const home_t *home;
    const settings_t *const *settings; /* the dispatcher's own field, which a reload changes */
    engine_t *engine;
    const access_t *access;
} network_config_t;

network_t *network_new(const network_config_t *config, int64_t now_ms);
/* Its clients' peers and the engine may have gone already. */
void network_destroy(network_t **self_p);

void network_connect(network_t *self, peer_t *peer, client_t *client);
/* It ignores a client that is not one of its own. */
void network_disconnect(network_t *self, const client_t *client);
/* Take a command that `access` has admitted. Returns false if the engine or the dispatcher must handle it. */
bool network_handle(network_t *self, client_t *client, command_t *command);
/* A retiring host sends its clients on to the other members. */
void network_set_retiring(network_t *self, bool is_retiring);
/* End the links that have gone silent, and return when the next call is due. */
int64_t network_tick(network_t *self, int64_t now_ms);

#endif
