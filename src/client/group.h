/* What the library knows of the other hosts comes from the records that its dispatcher mirrors. Needs the mutex. */
#ifndef CLIENT_GROUP_H
#define CLIENT_GROUP_H

#include "client/connection.h"
#include "link/sub/late_hosts.h"

static inline bool connection_is_in_group(const zjms_connection_t *self)
{
    return self->settings->listen != NULL;
}

typedef struct {
    bool took_part;  /* the host that was asked about did */
    bool is_overdue; /* a dispatcher that can be reached did not answer in time */
} share_t;

/*
 * Wait, for a few seconds at most, until the reachable hosts have this host's records and it has theirs. It never
 * fails, since work goes on without those that are cut off. A `host` of none stands for all.
 */
share_t group_share(zjms_connection_t *connection, const patience_t *patience, uid128_t host);
/* Share with all, and again while one is overdue, for up to connect_timeout. `late` gets those that took no part. */
void group_share_with_slow_hosts(zjms_connection_t *connection, gate_t *gate, late_hosts_t *late);

static inline bool connection_has_peers(const zjms_connection_t *self)
{
    return connection_is_in_group(self) && self->settings->peers[0];
}

/* Wait until this host, which has peers, has reached them at least once. */
zjms_err_t group_await_joining(zjms_connection_t *connection, const patience_t *patience);

/* How long the dispatcher may wait for the other hosts before it refuses a new subscription. */
int64_t group_wait_ms(const zjms_connection_t *connection);
/* The same patience, long enough to hear that refusal. */
patience_t group_extend_patience(const zjms_connection_t *connection, patience_t patience);

#endif
