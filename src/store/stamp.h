/*
 * The store's clock: the boot clock plus an offset that changes at each reboot, so that stored times never need
 * rewriting. Every write carries a stamp, from which the next boot works out its own offset.
 */
#ifndef STORE_STAMP_H
#define STORE_STAMP_H

#include "base/uid.h"

enum { STAMP_SIZE = UID_SIZE + 4 * sizeof(int64_t) };

typedef struct {
    uid128_t boot; /* none where it is unknown, which counts as another boot */
    int64_t boot_ms;
    int64_t offset_ms;
    int64_t wall_ms;
    int64_t likely_wall_ms; /* what the wall clock would read had it never leapt far back */
} stamp_t;

/* The clocks as they read now, with no offset. */
stamp_t stamp_of_this_boot(void);
bool stamp_is_same_boot(const stamp_t *last, const stamp_t *now);
/* Carry `last` on to `now`, whose offset and likely wall time are ignored. */
stamp_t stamp_resume(const stamp_t *last, const stamp_t *now);
/* Carry a stamp of this boot on to the present. */
void stamp_refresh(stamp_t *self);

void stamp_encode(const stamp_t *self, char out[STAMP_SIZE]);
stamp_t stamp_decode(const char bytes[STAMP_SIZE]);

#endif
