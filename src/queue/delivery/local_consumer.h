/* The operations of a local consumer, whose application and queue are both on this host. Other kinds share some. */
#ifndef QUEUE_DELIVERY_LOCAL_CONSUMER_H
#define QUEUE_DELIVERY_LOCAL_CONSUMER_H

#include "queue/delivery/consumer.h"

enum { LOCAL_WINDOW_MS = 20 };

extern const consumer_ops_t local_consumer_ops;

bool local_consumer_report(consumer_t *consumer);
bool local_consumer_is_bound(const consumer_t *consumer);

#endif
