#include "queue/util/timer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/list.h"

void alarm_cancel(alarms_t *self, alarm_t *alarm)
{
    if (alarm_is_set(alarm))
        heap_remove(&self->heap, &alarm->node);
}

void alarm_set(alarms_t *self, alarm_t *alarm, int64_t at_ms, alarm_fn *ring)
{
    alarm_cancel(self, alarm);
    if (at_ms == NEVER)
        return;
    alarm->node.at_ms = at_ms;
    alarm->ring = ring;
    if (!heap_add(&self->heap, &alarm->node))
        abort();
}

void alarm_set_by(alarms_t *self, alarm_t *alarm, int64_t at_ms, alarm_fn *ring)
{
    if (!alarm_is_set(alarm) || at_ms < alarm->node.at_ms)
        alarm_set(self, alarm, at_ms, ring);
}

int64_t alarms_next(const alarms_t *self)
{
    const heap_node_t *first = heap_first(&self->heap);
    return first ? first->at_ms : NEVER;
}

void alarms_ring(alarms_t *self, int64_t now_ms)
{
    while (alarms_next(self) <= now_ms) {
        alarm_t *alarm = CONTAINER_OF(heap_first(&self->heap), alarm_t, node);
        alarm_cancel(self, alarm);
        alarm->ring(alarm);
    }
}
