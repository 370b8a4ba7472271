/*
 * The owner's side of delivering to consumers on other hosts.
 *
 * The messages that another host has and has not yet acknowledged are called a loan. A loan is stored before its
 * messages leave. It lasts until that host acknowledges or returns them, says that it does not have them, is retired,
 * or has been cut off for loan_timeout.
 */
#ifndef QUEUE_CLUSTER_REMOTE_DELIVERY_H
#define QUEUE_CLUSTER_REMOTE_DELIVERY_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/host.h"

extern const consumer_ops_t remote_consumer_ops;

/* Take back the consumer's prefetch, now that its host has said that it will deliver no more of it. */
void remote_delivery_take_back(consumer_t *consumer);

/* Return the host that holds the message at `position`, or NULL. */
const host_t *loans_holder(const queue_t *queue, uint64_t position);
/* Note that the host's link has come up or gone down. */
void loans_note_link(host_t *host);
void loans_reclaim(host_t *host);
zjms_err_t loans_restore(engine_t *engine, slice_t value);
/* A delivery log shows that a local consumer has the range, so any restored loan of it had ended before the crash. */
void loans_overrule(engine_t *engine, const delivery_range_t *range);
void loans_destroy(queue_t *queue, bool from_store_too);

handler_fn handle_report, handle_remote_ack, handle_return, handle_reconcile, handle_holding;

#endif
