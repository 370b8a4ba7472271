/*
 * Relays live topics for network clients. To the programs of this host and of the others, the relay is one publisher
 * and a few subscribers, however many clients it serves. It runs in the dispatcher's loop, and never waits.
 *
 * Like the engine, this folder aborts when memory runs out.
 */
#ifndef DISPATCHER_RELAY_RELAY_H
#define DISPATCHER_RELAY_RELAY_H

#include "dispatcher/access/access.h"
#include "registry/home.h"

typedef struct relay relay_t;

typedef struct {
    const home_t *home;
    const settings_t *const *settings; /* the dispatcher's own field, which a reload changes */
    engine_t *engine;
    const access_t *access;
} relay_config_t;

zjms_err_t relay_new(const relay_config_t *config, relay_t **self_p);
/* It gives the subscribers a moment to confirm what was published. Call it before the engine goes. */
void relay_destroy(relay_t **self_p);

/* Call relay_signal when this descriptor becomes readable. */
int relay_fd(const relay_t *self);
void relay_signal(relay_t *self);

/* Take a network client's command that `access` has admitted. Returns false if the engine must handle it. */
bool relay_handle(relay_t *self, peer_t *peer, client_t *client, command_t *command);
/* It ignores a client that it does not know. */
void relay_disconnect(relay_t *self, const client_t *client);
/* Call it after reading commands, and before the engine works. Returns when the next call is due. */
int64_t relay_work(relay_t *self, int64_t now_ms);

#endif
