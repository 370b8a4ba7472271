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
#ifndef QUEUE_FORWARD_H
#define QUEUE_FORWARD_H

#include "queue/stream.h"

/* The answer to a sender whose target is this host's queue of that name and number. */
verdict_t forward_judge(engine_t *engine, slice_t name, uint64_t target);

/* The queue's owner may have changed. */
void forwarder_review(queue_t *queue);
/* The queue's round of work. It may delete the queue. */
void forwarder_work(queue_t *queue);
void forwarder_offer(queue_t *queue, uint64_t from, uint64_t to);
/* The host's link has come or gone, or it was retired. */
void forwarders_note_link(host_t *host);
/* Another host's messages have arrived in it. */
void forwarder_note_inflow(queue_t *queue);
/* Append what its messages wait for, starting with a verb. */
void forwarder_explain(queue_t *queue, buffer_t *out);
void forwarder_destroy(queue_t *queue);

#endif
