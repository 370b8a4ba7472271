/* Reacts when a link comes up or goes down, a host is retired, or a queue gets a new owner. */
#ifndef QUEUE_CLUSTER_MEMBERSHIP_H
#define QUEUE_CLUSTER_MEMBERSHIP_H

#include "queue/hosts/host.h"

/* The link to the host has gone down. */
void host_disconnect(host_t *self);

#endif
