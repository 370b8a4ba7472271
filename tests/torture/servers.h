/* A primary PostgreSQL server and its synchronous standby, on loopback. They swap places whenever one is destroyed. */
#ifndef TORTURE_SERVERS_H
#define TORTURE_SERVERS_H

#include "torture/stage.h"

enum { SERVERS = 2 };

typedef struct {
    char folder[PATH_MAX / 2];
    int port;
    int replication_port; /* where its standby dials */
    int source_port;      /* where it dials as a standby, or 0 for the first primary */
    actor_t *actor;
    actor_t *replication_relay;
} server_t;

typedef struct {
    stage_t *stage;
    server_t servers[SERVERS];
    int primary;
} servers_t;

/* Returns once the primary takes connections. */
void servers_open(servers_t *self, stage_t *stage, const char *folder);
/* Wait until the standby has every commit, and the primary confirms none without it. */
void servers_await_standby(servers_t *self);
/* The standby hears no more. The primary goes on storing commits, which it cannot confirm. */
void servers_cut_replication(servers_t *self);
/* The commits that wait for the standby then succeed, with a warning. */
void servers_cancel_waits(servers_t *self);
/* End the primary and delete its files, promote the standby, and start to make a new one. */
void servers_fail_over(servers_t *self);

#endif
