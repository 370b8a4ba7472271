/*
 * Estimates how far our boot clock is ahead of another host's. Each reading is the true offset plus the network delay,
 * so the smallest reading is the best, and its error only keeps a message a little longer. All zeros has no reading.
 */
#ifndef BASE_CLOCK_OFFSET_H
#define BASE_CLOCK_OFFSET_H

#include <stdbool.h>
#include <stdint.h>

#include "base/numbers.h"

/* Clocks drift, so the estimate may rise by 1 ms in this many, which is 200 parts per million. */
enum { CLOCK_DRIFT_PERIOD_MS = 5000 };

typedef struct {
    bool is_set;
    int64_t offset_ms; /* add it to the other host's times to get ours */
    int64_t read_ms;   /* when the estimate was last updated, on our clock */
} clock_offset_t;

static inline void clock_offset_update(clock_offset_t *self, int64_t their_ms, int64_t our_ms)
{
    int64_t reading_ms = our_ms - their_ms;
    int64_t drift_ms = (our_ms - self->read_ms) / CLOCK_DRIFT_PERIOD_MS;
    if (!self->is_set)
        *self = (clock_offset_t){true, reading_ms, our_ms};
    else if (reading_ms <= self->offset_ms || drift_ms > 0)
        *self = (clock_offset_t){true, MIN(reading_ms, self->offset_ms + drift_ms), our_ms};
}

#endif
