#include "queue/util/timer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/list.h"

void timer_cancel(timers_t *self, engine_timer_t *timer)
{
    if (timer_is_set(timer))
        heap_remove(&self->heap, &timer->node);
}

void timer_set(timers_t *self, engine_timer_t *timer, int64_t at_ms, timer_fn *fire)
{
    timer_cancel(self, timer);
    if (at_ms == NEVER)
        return;
    timer->node.at_ms = at_ms;
    timer->fire = fire;
    if (!heap_add(&self->heap, &timer->node))
        abort();
}

void timer_set_by(timers_t *self, engine_timer_t *timer, int64_t at_ms, timer_fn *fire)
{
    if (!timer_is_set(timer) || at_ms < timer->node.at_ms)
        timer_set(self, timer, at_ms, fire);
}

int64_t timers_next(const timers_t *self)
{
    const heap_node_t *first = heap_first(&self->heap);
    return first ? first->at_ms : NEVER;
}

void timers_fire(timers_t *self, int64_t now_ms)
{
    while (timers_next(self) <= now_ms) {
        engine_timer_t *timer = CONTAINER_OF(heap_first(&self->heap), engine_timer_t, node);
        timer_cancel(self, timer);
        timer->fire(timer);
    }
}
