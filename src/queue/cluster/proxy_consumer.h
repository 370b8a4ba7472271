/* A consumer of another host's queue: this host opens a consumer there, and passes what it is lent to its own. */
#ifndef QUEUE_CLUSTER_PROXY_CONSUMER_H
#define QUEUE_CLUSTER_PROXY_CONSUMER_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/host.h"

void proxy_start(consumer_t *consumer, host_t *owner_host);

/* These do nothing to a consumer that is not borrowing. */
/* Unlink it and tell no one. */
void proxy_forget(consumer_t *consumer);
/* Tell the lender what has changed. */
void proxy_report(consumer_t *consumer);
void proxy_note_recalled(consumer_t *consumer);

void proxy_ask_drained(consumer_t *consumer, reply_address_t reply_to);

handler_fn handle_remote_delivery, handle_recall, handle_ended;

#endif
