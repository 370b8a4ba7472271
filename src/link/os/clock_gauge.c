#include "link/os/clock_gauge.h"

#include "base/numbers.h"

/* Clocks drift, so an old reading is allowed to rise by 1 ms in this many: 200 parts in a million. */
enum { DRIFT_PERIOD_MS = 5000 };

void clock_gauge_read(clock_gauge_t *self, int64_t their_ms, int64_t our_ms)
{
    int64_t reading_ms = our_ms - their_ms;
    int64_t drift_ms = (our_ms - self->read_ms) / DRIFT_PERIOD_MS;
    if (!self->is_set)
        *self = (clock_gauge_t){true, reading_ms, our_ms, NEVER, 0};
    else if (reading_ms <= self->offset_ms || drift_ms > 0) {
        self->offset_ms = MIN(reading_ms, self->offset_ms + drift_ms);
        self->read_ms = our_ms;
    }
}

void clock_gauge_shift(clock_gauge_t *self, batch_t *batch)
{
    int64_t due_ms = batch->due_ms;
    batch_shift_clock(batch, self->offset_ms);
    if (due_ms == BATCH_AT_ONCE)
        return;
    if (due_ms >= self->last_due_ms)
        batch->due_ms = MAX(batch->due_ms, self->last_shifted_due_ms);
    self->last_due_ms = due_ms;
    self->last_shifted_due_ms = batch->due_ms;
}
