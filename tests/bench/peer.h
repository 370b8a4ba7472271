/* A messaging system in one configuration. Every hook but `start` runs in a process of its own, and may be NULL. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "bench/role.h"

typedef struct peer {
    const char *name;
    int variant;             /* tells apart the configurations that share hooks */
    bool syncs;              /* a confirmed persistent message is on disk */
    bool is_slow;            /* to start or to warm up, so it runs only on request */
    bool producers_share;    /* one process runs all the producers, as threads */
    int64_t extra_warmup_ms; /* for a compiler that works at run time */

    bool (*start)(venue_t *venue, const load_t *load);
    /* Send and receive one message, or return false if the server is not up yet. */
    bool (*probe)(role_t *role);
    /* Make the trial's destination. */
    void (*prepare)(role_t *role);
    /* Pass messages on until killed. */
    void (*relay)(role_t *role);
    /* Sync flat out until the trial stops. The default writes to a plain file. */
    void (*disturb)(role_t *role);
    void (*produce)(role_t *role);
    /* NULL for a limit that only writes. */
    void (*consume)(role_t *role);
} peer_t;

/* Each family ends with an entry that has no name. */
extern const peer_t zjms_peers[], zjms_durable_peers[], zjms_network_peers[], raw_peers[], zmq_peers[], redis_peers[],
    nats_peers[], rabbitmq_peers[], activemq_peers[], postgresql_peers[], iceoryx_peers[];

/* NULL if its client library was missing when the benchmark was built. */
const peer_t *peer_find(const char *name);
void raw_disturb(role_t *role);

#endif
