/* Moving delayed messages into their lanes when they are due, and finding expired ones, at any depth. */
#ifndef QUEUE_BACKLOG_SCHEDULE_H
#define QUEUE_BACKLOG_SCHEDULE_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

void schedule_start(engine_t *engine);
void schedule_note_cached(queue_t *queue, const page_t *page);
/* The page is now only in the store. */
void schedule_note_paged(engine_t *engine, const page_t *page);

#endif
