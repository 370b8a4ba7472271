#include "queue/alarm.h"

#include "base/clock.h"

static alarm_t *in_slot(const alarms_t *self, uint32_t slot)
{
    return *DEQUE_AT(alarm_t *, &self->heap, slot - 1);
}

static void put(alarms_t *self, alarm_t *alarm, uint32_t slot)
{
    *DEQUE_AT(alarm_t *, &self->heap, slot - 1) = alarm;
    alarm->slot = slot;
}

static void sift(alarms_t *self, alarm_t *alarm, uint32_t slot)
{
    for (; slot > 1 && in_slot(self, slot / 2)->at_ms > alarm->at_ms; slot /= 2)
        put(self, in_slot(self, slot / 2), slot);
    for (uint32_t child = 2 * slot; child <= self->heap.count; child = 2 * slot) {
        if (child < self->heap.count && in_slot(self, child + 1)->at_ms < in_slot(self, child)->at_ms)
            child++;
        if (in_slot(self, child)->at_ms >= alarm->at_ms)
            break;
        put(self, in_slot(self, child), slot);
        slot = child;
    }
    put(self, alarm, slot);
}

void alarm_cancel(alarms_t *self, alarm_t *alarm)
{
    if (!alarm_is_set(alarm))
        return;
    alarm_t *last = in_slot(self, self->heap.count);
    DEQUE_ERASE(alarm_t *, &self->heap, self->heap.count - 1, 1);
    if (last != alarm)
        sift(self, last, alarm->slot);
    alarm->slot = 0;
}

void alarm_set(alarms_t *self, alarm_t *alarm, int64_t at_ms, alarm_fn *ring)
{
    alarm_cancel(self, alarm);
    if (at_ms == NEVER)
        return;
    alarm->at_ms = at_ms;
    alarm->ring = ring;
    DEQUE_INSERT(alarm_t *, &self->heap, self->heap.count);
    sift(self, alarm, self->heap.count);
}

void alarm_set_by(alarms_t *self, alarm_t *alarm, int64_t at_ms, alarm_fn *ring)
{
    if (!alarm_is_set(alarm) || at_ms < alarm->at_ms)
        alarm_set(self, alarm, at_ms, ring);
}

int64_t alarms_next(const alarms_t *self)
{
    return self->heap.count > 0 ? in_slot(self, 1)->at_ms : NEVER;
}

void alarms_ring(alarms_t *self, int64_t now_ms)
{
    while (alarms_next(self) <= now_ms) {
        alarm_t *alarm = in_slot(self, 1);
        alarm_cancel(self, alarm);
        alarm->ring(alarm);
    }
}
