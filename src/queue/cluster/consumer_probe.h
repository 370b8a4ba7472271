/* Finds out whether a consumer that owns message groups still exists, on this host or another. */
#ifndef QUEUE_CLUSTER_CONSUMER_PROBE_H
#define QUEUE_CLUSTER_CONSUMER_PROBE_H

#include "queue/delivery/consumer.h"

/* This is the consumer_presence hook of delivery/state.h. */
presence_t consumer_probe(queue_t *queue, const consumer_id_t *id, uint64_t question);

handler_fn handle_identify, handle_exists;

#endif
