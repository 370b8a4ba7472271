/* Alarms on the engine's clock: a binary heap of entries that live inside their owners. */
#ifndef QUEUE_UTIL_TIMER_H
#define QUEUE_UTIL_TIMER_H

#include <stdbool.h>

#include "base/containers/heap.h"

typedef struct alarm alarm_t;
typedef void alarm_fn(alarm_t *alarm);

/* All zeros is an alarm that is not set. */
struct alarm {
    heap_node_t node;
    alarm_fn *ring;
};

typedef struct {
    heap_t heap;
} alarms_t;

/* Setting it to NEVER cancels it. */
void alarm_set(alarms_t *self, alarm_t *alarm, int64_t at_ms, alarm_fn *ring);
/* Set it, unless it would ring sooner as it is. */
void alarm_set_by(alarms_t *self, alarm_t *alarm, int64_t at_ms, alarm_fn *ring);
void alarm_cancel(alarms_t *self, alarm_t *alarm);
int64_t alarms_next(const alarms_t *self);
void alarms_ring(alarms_t *self, int64_t now_ms);

static inline bool alarm_is_set(const alarm_t *alarm)
{
    return alarm->node.slot != 0;
}

#endif
