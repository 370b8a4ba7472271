/* What the cluster does when a link comes or goes, a host is retired, or a queue gets another owner. */
#ifndef QUEUE_CLUSTER_MEMBERSHIP_H
#define QUEUE_CLUSTER_MEMBERSHIP_H

#include "queue/hosts/host.h"

/* Its link has gone. */
void host_disconnect(host_t *self);

#endif
