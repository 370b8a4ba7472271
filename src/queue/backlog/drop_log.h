/*
 * Counts and logs the messages that a queue drops by its own rules. A line sums up all that the queue has dropped since
 * its last one, so the lines come at a bounded rate and still account for every message.
 */
#ifndef QUEUE_BACKLOG_DROP_LOG_H
#define QUEUE_BACKLOG_DROP_LOG_H

#include "queue/backlog/queue.h"

void drop_log_add(queue_t *queue, drop_cause_t cause, uint64_t count);
/* Log at once what is not yet logged, as the queue or the engine is about to end. */
void drop_log_flush(queue_t *queue);
/* Log that the queue is about to be deleted with its messages. `why` and `who` end the sentence. */
void queue_log_deletion(queue_t *queue, const char *why, const char *who);

#endif
