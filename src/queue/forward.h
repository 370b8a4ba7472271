/*
 * Forwarding a queue's messages to its owner, exactly once and in order.
 *
 * Each lane goes in the order of its positions, never past a message that someone holds, so the receiver need only
 * keep a mark for each lane. The queue's partner is stored before anything is sent to it, and changes only once that
 * host has released the queue, by which time its marks have settled all that was in doubt.
 */
#ifndef QUEUE_FORWARD_H
#define QUEUE_FORWARD_H

#include "queue/host.h"
#include "queue/queue.h"

/* The queue's owner may have changed. */
void forwarder_review(queue_t *queue);
/* The queue's round of work. It may delete the queue. */
void forwarder_work(queue_t *queue);
void forwarder_offer(queue_t *queue, uint64_t from, uint64_t to);
/* The host's link has come or gone, or it was retired. */
void forwarders_note_link(host_t *host);
/* Another host's messages have arrived in it. */
void forwarder_note_inflow(queue_t *queue);
/* Whether the owner has all that other hosts sent here. */
bool forwarder_has_handed_over(const queue_t *queue);
/* Whether it is a former owner's, with messages yet to pass on, or awaits such a host's release. NULL is not. */
bool forwarder_is_handing_over(const queue_t *queue);
/* Append what its messages wait for, starting with a verb. */
void forwarder_explain(queue_t *queue, buffer_t *out);
void forwarder_destroy(queue_t *queue);

#endif
