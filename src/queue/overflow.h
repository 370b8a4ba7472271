/* Enforcing when_full = drop_oldest. */
#ifndef QUEUE_OVERFLOW_H
#define QUEUE_OVERFLOW_H

#include "queue/queue.h"

/* Returns false while that waits for a read. */
bool overflow_drop_oldest(queue_t *queue);

#endif
