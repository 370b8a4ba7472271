/* Converts the times in another host's batches to our boot clock. All zeros has no reading yet. */
#ifndef WIRE_CLOCK_GAUGE_H
#define WIRE_CLOCK_GAUGE_H

#include "base/clock_offset.h"
#include "wire/batch.h"

typedef struct {
    clock_offset_t clock;
    int64_t last_due_ms; /* of the last delayed batch, on the other host's clock */
    int64_t last_shifted_due_ms;
} clock_gauge_t;

void clock_gauge_read(clock_gauge_t *self, int64_t their_ms, int64_t our_ms);
/* Convert a batch's times. A change in the offset never lets a delayed batch overtake an earlier one. */
void clock_gauge_shift(clock_gauge_t *self, batch_t *batch);

#endif
