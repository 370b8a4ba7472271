/* What the library knows of the other hosts comes from the records that its dispatcher mirrors. Needs the mutex. */
#ifndef CLIENT_RPC_CLUSTER_H
#define CLIENT_RPC_CLUSTER_H

#include "client/rpc/scope.h"
#include "link/sub/late_hosts.h"

static inline bool scope_is_in_cluster(const scope_t *self)
{
    return self->settings->listen != NULL;
}

typedef struct {
    bool took_part;  /* the host that was asked about did */
    bool is_overdue; /* a dispatcher that can be reached did not answer in time */
} sync_result_t;

/*
 * Wait, for a few seconds at most, until the reachable hosts have this host's records and it has theirs. It never
 * fails, since work goes on without those that are cut off. A `host` of none stands for all.
 */
sync_result_t cluster_sync(scope_t *scope, const deadline_t *deadline, uid128_t host);
/* Share with all, and again while one is overdue, for up to connect_timeout. `late` gets those that took no part. */
void cluster_sync_with_slow_hosts(scope_t *scope, close_guard_t *guard, late_hosts_t *late);

static inline bool scope_has_peers(const scope_t *self)
{
    return scope_is_in_cluster(self) && self->settings->peers[0];
}

/* Wait until this host, which has peers, has reached them at least once. */
zjms_err_t cluster_await_joining(scope_t *scope, const deadline_t *deadline);

/* How long the dispatcher may wait for the other hosts before it refuses a new subscription. */
int64_t cluster_wait_ms(const scope_t *scope);
/* The same patience, long enough to hear that refusal. */
deadline_t cluster_extend_deadline(const scope_t *scope, deadline_t deadline);

#endif
