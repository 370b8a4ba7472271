/* Enforcing when_full = drop_oldest. */
#ifndef QUEUE_DELIVERY_OVERFLOW_H
#define QUEUE_DELIVERY_OVERFLOW_H

#include "queue/backlog/queue.h"

/* Returns false while that waits for a read. */
bool overflow_drop_oldest(queue_t *queue);

#endif
