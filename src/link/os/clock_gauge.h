/*
 * How far our boot clock is ahead of another host's. Each frame gives the offset plus its time on the way, so the
 * least reading is the best, and errs only towards keeping a message a little longer. All zeros has no reading yet.
 */
#ifndef LINK_OS_CLOCK_GAUGE_H
#define LINK_OS_CLOCK_GAUGE_H

#include "wire/batch.h"

typedef struct {
    bool is_set;
    int64_t offset_ms;
    int64_t read_ms;     /* on our clock, when that offset was last right */
    int64_t last_due_ms; /* of the last delayed run, on theirs */
    int64_t last_shifted_due_ms;
} clock_gauge_t;

void clock_gauge_read(clock_gauge_t *self, int64_t their_ms, int64_t our_ms);
/* Put a run's times on our clock. A better reading never lets a delayed run pass an earlier one. */
void clock_gauge_shift(clock_gauge_t *self, batch_t *batch);

#endif
