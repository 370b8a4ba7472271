/*
 * Forwarding a queue's messages to its owner, in order however often and however fast the owner changes.
 *
 * A queue that forwards has a target: the one queue, here or on another host, that has its earlier messages. It sends
 * to no other. A holder that loses the ownership becomes an outbox, and once it has passed on what it was sent, it
 * refers its senders to its own target. So each sender follows its messages to the present holder. Only a queue with
 * no earlier messages anywhere asks the directory.
 *
 * A target always served more recently than the queue that waits for it, so the waits cannot form a circle.
 */
#ifndef QUEUE_CLUSTER_FORWARD_H
#define QUEUE_CLUSTER_FORWARD_H

#include "queue/cluster/forward_link.h"

/* The answer to a sender whose target is this host's queue of that name and number. */
offer_reply_t forward_judge(engine_t *engine, slice_t name, uint64_t target);

/* The queue's owner may have changed. */
void forwarder_review(queue_t *queue);
/* The queue's round of work. It may delete the queue. */
void forwarder_work(queue_t *queue);
void forwarder_offer(queue_t *queue, uint64_t from, uint64_t to);
/* The host's link has come or gone, or it was retired. */
void forwarders_note_link(host_t *host);
/* Another host's messages have arrived in it. */
void forwarder_note_inbound(queue_t *queue);
/* Whether its target has all that it was sent. */
bool forwarder_is_drained(const queue_t *queue);
/* Forward to this host's queue from now on; with no host, to whichever the directory names. */
void forwarder_turn_to(queue_t *queue, uid128_t partner, uint64_t target);
/* Drop what waits in `places`. Returns whether that is done; if not, the queue is woken. */
bool forwarder_discard(queue_t *queue, ranges_t *unscanned);
/* What a queue's record says of its moves. A record of an earlier version ends before it. */
void forward_pack(buffer_t *out, const queue_t *queue);
void forward_restore(queue_t *queue, scan_t *scan);
/* Append what its messages wait for, starting with a verb. */
void forwarder_explain(queue_t *queue, buffer_t *out);
void forwarder_destroy(queue_t *queue);
/* A queue's partner and target, in its record. */
void forward_pack_target(buffer_t *out, const queue_t *queue);
void forward_restore_target(queue_t *queue, scan_t *scan);

/* The hooks open_outbox and reclaim_outbox of backlog/state.h. */
queue_t *outbox_open(engine_t *engine, slice_t name);
bool outbox_reclaim(queue_t *queue);

#endif
