/* Holds messages until their redelivery delay has passed. They stay busy, and persistent ones have a stored record. */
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

/* Give the held range back to the queue after the delay. */
void redelivery_begin(queue_t *queue, const delivery_range_t *range, int64_t delay_ms);
/* End all the queue's redelivery delays now. */
void redeliveries_end(queue_t *queue);
/* Return the first positions from `from` on that share one redelivery delay. Both ends are UINT64_MAX for none. */
range_t redeliveries_next(const queue_t *queue, uint64_t from);
/* End the delay of these messages, if they have one. They must share it, and its other messages keep it. */
void redelivery_end_for(queue_t *queue, range_t positions);
/* While this is true the queue delivers nothing, since each failed delivery would take more memory. */
bool redeliveries_are_too_many(const queue_t *queue);

zjms_err_t redelivery_restore(engine_t *engine, slice_t value);
/* Start the restored delays. Call this after the delivery logs, XA branches and loans are restored. */
void redeliveries_start(queue_t *queue);
void redeliveries_destroy(queue_t *queue, bool from_store_too);

#endif
