/* The operations of an outbox, which forwards its messages, and of a proxy, which stands for another host's queue. */
#ifndef QUEUE_CLUSTER_QUEUE_KINDS_H
#define QUEUE_CLUSTER_QUEUE_KINDS_H

#include "queue/backlog/queue.h"

extern const queue_ops_t outbox_queue_ops;
extern const queue_ops_t proxy_queue_ops;

#endif
