/*
 * The middle host as two machines that share a PostgreSQL store. It owns every queue, and some workers are its network
 * clients. Relays carry each machine's links to its peers and to the database, so that each can be cut.
 */
#ifndef TORTURE_PAIR_H
#define TORTURE_PAIR_H

#include "base/buffer.h"
#include "torture/servers.h"

enum { MACHINES = 2 };

typedef struct {
    host_t host;
    int client_port;
    buffer_t settings;
    actor_t *dispatcher;
    actor_t *peer_relay;
    actor_t *database_relays[SERVERS];
} machine_t;

typedef struct {
    stage_t *stage;
    int lease_ms;
    bool fences;
    servers_t servers;
    machine_t machines[MACHINES];
    char client_settings[PATH_MAX];
} pair_t;

/* Move the host into the database as an operator would, and start its standby. No worker may have started yet. */
void pair_open(pair_t *self, stage_t *stage, const char *folder, int lease_ms, bool fences);
/* Check the store. Call it before stage_strike. */
void pair_check(pair_t *self);
void pair_close(pair_t *self);

/* Only an active dispatcher listens. A frozen one still counts. */
bool machine_is_active(const machine_t *self);
/* Delete all but the settings. Its dispatcher must be dead. */
void machine_replace_home(const machine_t *self);

#endif
