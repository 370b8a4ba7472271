/* Enforces when_full = drop_oldest. */
#ifndef QUEUE_DELIVERY_OVERFLOW_H
#define QUEUE_DELIVERY_OVERFLOW_H

#include "queue/backlog/queue.h"

/* Drop the oldest messages until the queue fits its max_size. Returns false while waiting for a read. */
bool overflow_drop_oldest(queue_t *queue);

#endif
