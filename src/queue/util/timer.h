/* Timers on the engine's clock. They form a binary heap, and each timer is embedded in the struct that owns it. */
#ifndef QUEUE_UTIL_TIMER_H
#define QUEUE_UTIL_TIMER_H

#include <stdbool.h>

#include "base/containers/heap.h"

typedef struct timer engine_timer_t;
typedef void timer_fn(engine_timer_t *timer);

/* A zeroed timer is not set. */
struct timer {
    heap_node_t node;
    timer_fn *fire;
};

typedef struct {
    heap_t heap;
} timers_t;

/* Setting a timer to NEVER cancels it. */
void timer_set(timers_t *self, engine_timer_t *timer, int64_t at_ms, timer_fn *fire);
/* Set the timer, unless it is already set to fire sooner. */
void timer_set_by(timers_t *self, engine_timer_t *timer, int64_t at_ms, timer_fn *fire);
void timer_cancel(timers_t *self, engine_timer_t *timer);
int64_t timers_next(const timers_t *self);
void timers_fire(timers_t *self, int64_t now_ms);

static inline bool timer_is_set(const engine_timer_t *timer)
{
    return timer->node.slot != 0;
}

#endif
