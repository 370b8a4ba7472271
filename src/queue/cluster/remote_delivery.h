/*
 * The owner's side of a loan. Messages for another host's consumers are stored as lent before they leave, and stay
 * so until that host repays or disowns them, is retired, or has been cut off for loan_timeout.
 */
#ifndef QUEUE_CLUSTER_REMOTE_DELIVERY_H
#define QUEUE_CLUSTER_REMOTE_DELIVERY_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/host.h"

extern const consumer_ops_t remote_consumer_ops;

/* Its host has said that it will hand over no more of what it has. */
void remote_delivery_take_back(consumer_t *consumer);

/* The host that has the message at `position`, or NULL. */
const host_t *loans_holder(const queue_t *queue, uint64_t position);
/* The host's link has come or gone. */
void loans_note_link(host_t *host);
void loans_reclaim(host_t *host);
zjms_err_t loans_restore(engine_t *engine, slice_t value);
/* A ledger shows the span with a consumer here, so any restored loan of it had ended before the crash. */
void loans_overrule(engine_t *engine, const delivery_range_t *range);
void loans_destroy(queue_t *queue, bool from_store_too);

handler_fn handle_report, handle_remote_ack, handle_return, handle_reconcile, handle_holding;

#endif
