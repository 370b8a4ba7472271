/*
 * Stores a batch once for all the queues that hold it (wire/change.h). Pages with the same id that are stored one after
 * another become one change, so the write batch has their messages only once.
 */
#ifndef QUEUE_BACKLOG_SHARED_BODY_H
#define QUEUE_BACKLOG_SHARED_BODY_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

/* A reference to a shared body counts as this much of a write batch, for the store's work and memory. */
enum { REFERENCE_WEIGHT = 128 };

/* Return whether a shared body would cost less than so many copies of a batch whose messages have this size. */
bool shared_body_pays(uint64_t size, uint64_t copies);
/* Return about how much of the disk those copies take. */
uint64_t shared_body_disk_size(uint64_t size, uint64_t copies);

uint64_t shared_body_new_id(engine_t *engine);

/* A delayed batch gets other times when it comes due, and so another id. All its queues arrive at the same one. */
static inline uint64_t shared_body_id_when_due(uint64_t id)
{
    return id != 0 ? id | 1 : 0;
}

/* Store the page, which must have a `shared_id`. Its marks are not stored. */
void shared_body_put(queue_t *queue, const page_t *page);

#endif
