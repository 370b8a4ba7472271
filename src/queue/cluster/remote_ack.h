/*
 * What this host owes a lender: the fate of each borrowed message. That it is settled is stored with the commit or
 * acknowledgement that settled it, and told to the lender afterwards, as often as it takes. The messages themselves
 * are never stored here.
 */
#ifndef QUEUE_CLUSTER_REMOTE_ACK_H
#define QUEUE_CLUSTER_REMOTE_ACK_H

#include "queue/delivery/delivery_range.h"
#include "queue/hosts/host.h"

/* The queue that stands for the lender's queue of that number. */
queue_t *remote_ack_open(host_t *owner_host, uint64_t number);
void remote_ack_settle(queue_t *queue, const delivery_range_t *range);
/* The application saw the messages, and no ledger will say so. They stay held, unless this host restarts. */
void remote_ack_note_seen(queue_t *queue, const delivery_range_t *range);
/* The application saw the messages and they are to be retried. */
void remote_ack_return(queue_t *queue, const delivery_range_t *range, int64_t delay_ms);
/* Tell the lender that its consumer of that number has the span, if it is one of its loans. */
void remote_ack_tell_holding(host_t *owner_host, uint64_t consumer, const delivery_range_t *range);
/* On a new link: say which loans this host still has, and repeat what the lender has not confirmed. */
void remote_acks_reconcile(host_t *owner_host);
/* The lender is retired. */
void remote_acks_forget(host_t *owner_host);
/* Whether all these of the lender's queue of that number are held here, or are settled and not yet confirmed. */
bool remote_ack_covers(const host_t *owner_host, uint64_t number, range_t range);
/* Whether it owes nothing and holds nothing. */
bool remote_ack_is_clear(const queue_t *queue);

/* For a queue's record. */
void remote_ack_pack(buffer_t *out, const queue_t *queue);
void remote_ack_restore(queue_t *queue, scan_t *scan);
void remote_ack_destroy(queue_t *queue);

#endif
