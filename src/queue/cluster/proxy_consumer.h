/* A consumer of another host's queue: this host opens a consumer there, and passes what it is lent to its own. */
#ifndef QUEUE_CLUSTER_PROXY_CONSUMER_H
#define QUEUE_CLUSTER_PROXY_CONSUMER_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/host.h"

void borrowing_start(consumer_t *consumer, host_t *lender);

/* These do nothing to a consumer that is not borrowing. */
/* Unlink it and tell no one. */
void borrowing_forget(consumer_t *consumer);
/* Tell the lender what has changed. */
void borrowing_report(consumer_t *consumer);
void borrowing_note_recalled(consumer_t *consumer);

void borrowing_ask_drained(consumer_t *consumer, asker_t asker);

handler_fn handle_lend, handle_recall, handle_ended;

#endif
