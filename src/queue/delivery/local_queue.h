/* The operations of a local queue, which stores its messages and serves consumers. An outbox shares most of them. */
#ifndef QUEUE_DELIVERY_LOCAL_QUEUE_H
#define QUEUE_DELIVERY_LOCAL_QUEUE_H

#include "queue/delivery/delivery_range.h"

extern const queue_ops_t local_queue_ops;

void local_queue_settle(queue_t *queue, const delivery_range_t *range);
void local_queue_give_back(queue_t *queue, const delivery_range_t *range);
void local_queue_retry(queue_t *queue, const delivery_range_t *range, int64_t delay_ms);
void local_queue_note_delivered(queue_t *queue, const delivery_range_t *range);

#endif
