/* Rests: messages that wait out a redelivery delay. They stay busy, and those that are persistent have a record. */
#ifndef QUEUE_DELIVERY_REDELIVERY_H
#define QUEUE_DELIVERY_REDELIVERY_H

#include "queue/delivery/delivery_range.h"

typedef struct {
    list_t link;
    engine_timer_t timer;
    queue_t *queue;
    delivery_range_t delivery_range;
    int64_t end_ms;
} redelivery_t;

/* The span, which is held, is given back after the delay. */
void redelivery_begin(queue_t *queue, const delivery_range_t *range, int64_t delay_ms);
/* Cut every delay short. */
void redeliveries_end(queue_t *queue);
/* While this holds, the queue delivers nothing, since each failure would take more memory. */
bool redeliveries_are_too_many(const queue_t *queue);

zjms_err_t redelivery_restore(engine_t *engine, slice_t value);
/* Hold what was restored, once ledgers, branches and loans have had their say. */
void redeliveries_start(queue_t *queue);
void redeliveries_destroy(queue_t *queue, bool from_store_too);

#endif
