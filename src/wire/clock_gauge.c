#include "wire/clock_gauge.h"

#include "base/numbers.h"

void clock_gauge_read(clock_gauge_t *self, int64_t their_ms, int64_t our_ms)
{
    if (!self->clock.is_set)
        self->last_due_ms = NEVER;
    clock_offset_update(&self->clock, their_ms, our_ms);
}

void clock_gauge_shift(clock_gauge_t *self, batch_t *batch)
{
    int64_t due_ms = batch->due_ms;
    batch_shift_clock(batch, self->clock.offset_ms);
    if (due_ms == BATCH_AT_ONCE)
        return;
    if (due_ms >= self->last_due_ms)
        batch->due_ms = MAX(batch->due_ms, self->last_shifted_due_ms);
    self->last_due_ms = due_ms;
    self->last_shifted_due_ms = batch->due_ms;
}
