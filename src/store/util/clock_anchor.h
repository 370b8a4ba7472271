/*
 * The store's clock: the boot clock plus an offset that changes at each reboot, so that stored times never need
 * rewriting. Every write carries a stamp, from which the next boot works out its own offset.
 */
#ifndef STORE_UTIL_CLOCK_ANCHOR_H
#define STORE_UTIL_CLOCK_ANCHOR_H

#include "base/uid.h"

enum { CLOCK_ANCHOR_SIZE = UID_SIZE + 4 * sizeof(int64_t) };

typedef struct {
    uid128_t boot; /* none where it is unknown, which counts as another boot */
    int64_t boot_ms;
    int64_t offset_ms;
    int64_t wall_ms;
    int64_t likely_wall_ms; /* what the wall clock would read had it never leapt far back */
} clock_anchor_t;

/* The clocks as they read now, with no offset. */
clock_anchor_t clock_anchor_of_this_boot(void);
bool clock_anchor_is_same_boot(const clock_anchor_t *last, const clock_anchor_t *now);
/* Carry `last` on to `now`, whose offset and likely wall time are ignored. */
clock_anchor_t clock_anchor_resume(const clock_anchor_t *last, const clock_anchor_t *now);
/* Carry a stamp of this boot on to the present. */
void clock_anchor_refresh(clock_anchor_t *self);

void clock_anchor_encode(const clock_anchor_t *self, char out[CLOCK_ANCHOR_SIZE]);
clock_anchor_t clock_anchor_decode(const char bytes[CLOCK_ANCHOR_SIZE]);

#endif
