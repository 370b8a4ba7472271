/*
 * Waiting for the other hosts of the cluster. The library knows them only through the registry records that its
 * dispatcher mirrors. Call these with the mutex held.
 */
#ifndef CLIENT_RPC_CLUSTER_H
#define CLIENT_RPC_CLUSTER_H

#include "client/rpc/scope.h"
#include "link/sub/late_hosts.h"

static inline bool scope_is_in_cluster(const scope_t *self)
{
    /* A network connection is not told, and asking a lone dispatcher to sync costs only a round trip. */
    return scope_is_network(self) || self->settings->listen != NULL;
}

typedef struct {
    bool took_part;  /* the host in question took part in the sync */
    bool is_overdue; /* a reachable dispatcher did not answer in time */
} sync_result_t;

/*
 * Wait, for a few seconds at most, until this host and the reachable ones have each other's records. It never fails,
 * because work goes on without unreachable hosts. `took_part` is about `host`, or about all hosts if that is zero.
 */
sync_result_t cluster_sync(scope_t *scope, const deadline_t *deadline, uid128_t host);
/*
 * Sync with all hosts, and repeat while one is overdue, for up to connect_timeout. `late` gets the hosts that took no
 * part.
 */
void cluster_sync_with_slow_hosts(scope_t *scope, close_guard_t *guard, late_hosts_t *late);

static inline bool scope_has_peers(const scope_t *self)
{
    return self->home && scope_is_in_cluster(self) && self->settings->peers[0];
}

/* Wait until this host has reached its configured peers at least once. */
zjms_err_t cluster_await_joining(scope_t *scope, const deadline_t *deadline);

/* How long the dispatcher may wait for the other hosts before it refuses a new subscription. */
int64_t cluster_wait_ms(const scope_t *scope);
/* Extend a deadline, so that it lasts until that refusal can arrive. */
deadline_t cluster_extend_deadline(const scope_t *scope, deadline_t deadline);

#endif
