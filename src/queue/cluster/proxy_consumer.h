/*
 * A proxy consumer consumes from another host's queue. This host opens a remote consumer on the owner, and passes the
 * messages that it gets on to the application.
 */
#ifndef QUEUE_CLUSTER_PROXY_CONSUMER_H
#define QUEUE_CLUSTER_PROXY_CONSUMER_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/host.h"

void proxy_start(consumer_t *consumer, host_t *owner_host);

/* The following do nothing if the consumer is not a proxy. */
/* Stop being a proxy, without telling the owner. */
void proxy_forget(consumer_t *consumer);
/* Report to the owner what has changed. */
void proxy_report(consumer_t *consumer);
void proxy_note_recalled(consumer_t *consumer);

void proxy_ask_drained(consumer_t *consumer, reply_address_t reply_to);

handler_fn handle_remote_delivery, handle_recall, handle_ended;

#endif
