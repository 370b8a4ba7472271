/*
 * A release takes effect as soon as the delivery log has it, ahead of the store. A failure log is a mapped file among
 * the delivery logs that keeps its failure note meanwhile. It has notes of one write batch, and goes when that is
 * synced.
 */
#ifndef QUEUE_BACKLOG_FAILURE_LOG_H
#define QUEUE_BACKLOG_FAILURE_LOG_H

#include "queue/backlog/failure_note.h"

/* Call this before the delivery log says that the message was returned. On a full disk it does nothing. */
void failure_log_add(queue_t *queue, failure_note_t note);
/* Give the file's notes to their queues. The file goes once the store has them. */
void failure_log_restore(engine_t *engine, const char *name, delivery_log_t *file);

#endif
