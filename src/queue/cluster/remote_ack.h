/*
 * Tracks the acknowledgements that this host must send to the owners of its proxy consumers' queues.
 *
 * That a message is settled is stored here along with the commit or acknowledgement that settled it. The owner is told
 * afterwards, repeatedly until it confirms. The messages themselves are never stored here.
 */
#ifndef QUEUE_CLUSTER_REMOTE_ACK_H
#define QUEUE_CLUSTER_REMOTE_ACK_H

#include "queue/delivery/delivery_range.h"
#include "queue/hosts/host.h"

/* Find or create the proxy queue that stands for the owner's queue with that number. */
queue_t *remote_ack_open(host_t *owner_host, uint64_t number);
void remote_ack_settle(queue_t *queue, const delivery_range_t *range);
/*
 * Store that the application received the messages, as no delivery log will show it. They stay held unless this host
 * restarts.
 */
void remote_ack_note_seen(queue_t *queue, const delivery_range_t *range);
/* Return messages that the application received to the owner, to be redelivered. */
void remote_ack_return(queue_t *queue, const delivery_range_t *range, int64_t delay_ms);
/* Tell the owner that its remote consumer with that number holds the range, if the range came from that owner. */
void remote_ack_tell_holding(host_t *owner_host, uint64_t consumer, const delivery_range_t *range);
/* Pack two fields: the number of the owner's queue that the latest of these came from, and their positions in it. */
void remote_ack_pack_unacked(buffer_t *out, const host_t *owner_host, const delivery_ranges_t *unacked);
/* On a new link, tell the owner which of its messages this host still has, and repeat what it has not confirmed. */
void remote_acks_reconcile(host_t *owner_host);
/* Drop all that is pending for an owner that was retired. */
void remote_acks_forget(host_t *owner_host);
/* Return whether each of these positions of the owner's queue is held here, or is settled but not yet confirmed. */
bool remote_ack_covers(const host_t *owner_host, uint64_t number, range_t range);
/* Return whether the proxy queue holds no messages and has nothing left to tell the owner. */
bool remote_ack_is_clear(const queue_t *queue);

/* Pack and read this state, for a queue's record. */
void remote_ack_pack(buffer_t *out, const queue_t *queue);
void remote_ack_restore(queue_t *queue, scan_t *scan);
void remote_ack_destroy(queue_t *queue);

#endif
