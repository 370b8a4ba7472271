/*
 * Finds a sender's earlier messages when its target's host was retired, and so cannot say where they went.
 *
 * Each queue records the queues that have forwarded to it. A queue that the target forwarded to has those messages or
 * knows where they went, so it becomes the next target.
 */
#ifndef QUEUE_CLUSTER_FORWARD_TRACE_H
#define QUEUE_CLUSTER_FORWARD_TRACE_H

#include "queue/backlog/queue.h"
#include "queue/hosts/host.h"

/* Note that the queue has received messages from queue `source` of that host. */
void trace_note_source(queue_t *queue, uid128_t host, uint64_t source);
/* Copy the queue's sources to `newer`, which replaces it. */
void trace_pass_sources(const queue_t *queue, queue_t *newer);
/* Look for the next target of a queue whose partner is retired, and switch to it. Until then the queue keeps waking. */
void trace_work(queue_t *queue);

/* Pack and read the sources, for a queue's record. */
void trace_pack(buffer_t *out, const queue_t *queue);
void trace_restore(queue_t *queue, scan_t *scan);

handler_fn handle_trace;

#endif
