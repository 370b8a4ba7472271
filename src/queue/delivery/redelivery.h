/* Rests: messages that wait out a redelivery delay. They stay busy, and those that are persistent have a record. */
#ifndef QUEUE_DELIVERY_REDELIVERY_H
#define QUEUE_DELIVERY_REDELIVERY_H

#include "queue/delivery/delivery_range.h"

typedef struct {
    list_t link;
    alarm_t alarm;
    queue_t *queue;
    span_t span;
    int64_t end_ms;
} rest_t;

/* The span, which is held, is given back after the delay. */
void rest_begin(queue_t *queue, const span_t *span, int64_t delay_ms);
/* Cut every delay short. */
void rests_end(queue_t *queue);
/* While this holds, the queue delivers nothing, since each failure would take more memory. */
bool rests_are_too_many(const queue_t *queue);

zjms_err_t rest_restore(engine_t *engine, slice_t value);
/* Hold what was restored, once ledgers, branches and loans have had their say. */
void rests_start(queue_t *queue);
void rests_destroy(queue_t *queue, bool from_store_too);

#endif
