/* Taking in what other hosts forward. A mark for each lane of each source is stored with the messages. */
#ifndef QUEUE_CLUSTER_INBOUND_H
#define QUEUE_CLUSTER_INBOUND_H

#include "queue/hosts/host.h"

zjms_err_t inbound_restore(engine_t *engine, slice_t value);
void inbounds_destroy(host_t *host, bool from_store_too);

handler_fn handle_offer, handle_forward, handle_forget;

#endif
