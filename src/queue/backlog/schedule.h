/*
 * Moves delayed messages into their priority levels when they are due, and finds expired messages wherever they are in
 * a queue.
 */
#ifndef QUEUE_BACKLOG_SCHEDULE_H
#define QUEUE_BACKLOG_SCHEDULE_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

void schedule_start(engine_t *engine);
void schedule_note_cached(queue_t *queue, const page_t *page);
/* Sweep the queue's cached pages and wake it, after the usual pause at the latest. */
void schedule_sweep_soon(queue_t *queue);
/* Note that the page is now only in the store. */
void schedule_note_paged(engine_t *engine, const page_t *page);

#endif
