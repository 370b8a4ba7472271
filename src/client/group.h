/* What the library knows of the other hosts comes from the records that its dispatcher mirrors. Needs the mutex. */
#ifndef CLIENT_GROUP_H
#define CLIENT_GROUP_H

#include "client/connection.h"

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
/* Share with all, and again while one is overdue, for up to connect_timeout. */
void group_share_with_slow_hosts(zjms_connection_t *connection, gate_t *gate);

#endif
