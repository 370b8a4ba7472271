/*
 * Forwards a queue's messages to its owner, and keeps them in order however often the owner changes.
 *
 * A forwarding queue has a target: the one queue, here or on another host, that has its earlier messages. It sends to
 * no other queue. The target's host is called the partner.
 *
 * A local queue that loses the ownership becomes an outbox. Once it has passed on what it was sent, it refers its
 * senders to its own target. So each sender follows its messages to the present owner. Only a queue that has no earlier
 * messages anywhere asks the directory where to send. A target always served consumers more recently than the queue
 * that waits for it, so the waits cannot form a cycle.
 */
#ifndef QUEUE_CLUSTER_FORWARD_H
#define QUEUE_CLUSTER_FORWARD_H

#include "queue/cluster/forward_link.h"

/* Return the reply to an offer from a sender whose target is this host's queue with that name and number. */
offer_reply_t forward_judge(engine_t *engine, slice_t name, uint64_t target);

/* Start forwarding if need be, since the queue's owner may have changed. */
void forwarder_review(queue_t *queue);
/* Do an outbox's round of work. This may delete the queue. */
void forwarder_work(queue_t *queue);
void forwarder_offer(queue_t *queue, uint64_t from, uint64_t to);
/* Note that the host's link has come up or gone down, or that the host was retired. */
void forwarders_note_link(host_t *host);
/* Note that forwarded messages have arrived in the queue. */
void forwarder_note_inbound(queue_t *queue);
/* Return whether the queue has passed on to its target all that its senders sent it. */
bool forwarder_is_drained(const queue_t *queue);
/* Forward to queue `target` of host `partner` from now on. With an all-zero host, use the owner in the directory. */
void forwarder_turn_to(queue_t *queue, uid128_t partner, uint64_t target);
/* Remove the waiting messages in `unscanned`. Returns whether that is done; if not, the queue is woken later. */
bool forwarder_discard(queue_t *queue, ranges_t *unscanned);
/* Pack and read the state of a queue's moves, for its record. A record of an earlier version ends before this. */
void forward_pack(buffer_t *out, const queue_t *queue);
void forward_restore(queue_t *queue, scan_t *scan);
/* Append what the queue's messages are waiting for, starting with a verb. */
void forwarder_explain(queue_t *queue, buffer_t *out);
void forwarder_destroy(queue_t *queue);
/* Pack and read the queue's partner and target, for its record. */
void forward_pack_target(buffer_t *out, const queue_t *queue);
void forward_restore_target(queue_t *queue, scan_t *scan);

/* These are the open_outbox and reclaim_outbox hooks of backlog/state.h. */
queue_t *outbox_open(engine_t *engine, slice_t name);
bool outbox_reclaim(queue_t *queue);

#endif
