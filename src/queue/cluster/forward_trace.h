/*
 * Finding a sender's earlier messages when its target was retired and so can no longer refer it. Each queue notes
 * which queues have fed it. One that the target fed has those messages or knows where they went, and is the next
 * target.
 */
#ifndef QUEUE_CLUSTER_FORWARD_TRACE_H
#define QUEUE_CLUSTER_FORWARD_TRACE_H

#include "queue/backlog/queue.h"
#include "queue/hosts/host.h"

/* The queue has taken messages from that host's queue `source`. */
void trace_note_source(queue_t *queue, uid128_t host, uint64_t source);
/* `newer` stands for the queue from now on. */
void trace_pass_sources(const queue_t *queue, queue_t *newer);
/* Look for the next target of a queue whose partner is retired, and turn to it. The queue is woken until then. */
void trace_work(queue_t *queue);

/* For a queue's record. */
void trace_pack(buffer_t *out, const queue_t *queue);
void trace_restore(queue_t *queue, scan_t *scan);

handler_fn handle_trace;

#endif
