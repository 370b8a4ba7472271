/*
 * Receives the messages that other hosts forward. For each source queue and priority level, a watermark is stored along
 * with the messages, so that repeats can be dropped.
 */
#ifndef QUEUE_CLUSTER_INBOUND_H
#define QUEUE_CLUSTER_INBOUND_H

#include "queue/hosts/host.h"

zjms_err_t inbound_restore(engine_t *engine, slice_t value);
void inbounds_destroy(host_t *host, bool from_store_too);

handler_fn handle_offer, handle_forward, handle_forget;

#endif
