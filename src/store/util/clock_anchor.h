/*
 * The store's clock is the boot clock plus an offset. The offset changes at each reboot, so stored times never need
 * rewriting. Every write carries an anchor, a reading of both clocks from which the next boot computes its offset.
 */
#ifndef STORE_UTIL_CLOCK_ANCHOR_H
#define STORE_UTIL_CLOCK_ANCHOR_H

#include "base/uid.h"

enum { CLOCK_ANCHOR_SIZE = UID_SIZE + 4 * sizeof(int64_t) };

typedef struct {
    uid128_t boot; /* the boot id; all zeros if unknown, which counts as a different boot */
    int64_t boot_ms;
    int64_t offset_ms;
    int64_t wall_ms;
    int64_t likely_wall_ms; /* what the wall clock would read if it had never jumped far back */
} clock_anchor_t;

/* The clocks as they read now, with no offset. */
clock_anchor_t clock_anchor_of_this_boot(void);
bool clock_anchor_is_same_boot(const clock_anchor_t *last, const clock_anchor_t *now);
/* Returns the anchor that continues the store's clock from `last` at `now`. It reads only the raw clocks in `now`. */
clock_anchor_t clock_anchor_resume(const clock_anchor_t *last, const clock_anchor_t *now);
/* Advances an anchor from this boot to the present time. */
void clock_anchor_refresh(clock_anchor_t *self);

void clock_anchor_encode(const clock_anchor_t *self, char out[CLOCK_ANCHOR_SIZE]);
clock_anchor_t clock_anchor_decode(const char bytes[CLOCK_ANCHOR_SIZE]);

#endif
