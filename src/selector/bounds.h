/*
 * Bounds, for indexing selectors and messages. Every value has a 64-bit sort key, and numbers' keys are in their order.
 * A bound is the set of keys that one identifier must have for a selector to match, as in "qty >= 10 AND qty < 20". It
 * never rules out a match, but may let through a value that does not match, so the selector must still be run.
 */
#ifndef SELECTOR_BOUNDS_H
#define SELECTOR_BOUNDS_H

#include "base/containers/range_set.h"
#include "selector/selector.h"

enum { BOUNDS_MOST = 4, BOUND_RANGES_MOST = 1024 };

typedef struct {
    slice_t identifier; /* lent by the selector */
    ranges_t keys;
} bound_t;

/* All of them hold for every match. Each is of another identifier, and those that are likely to be narrow are first. */
typedef struct {
    uint32_t count;
    bound_t of[BOUNDS_MOST];
} bounds_t;

/* A NULL selector has none. Without memory there are fewer. */
bounds_t bounds_of(const selector_t *selector);
void bounds_free(bounds_t *self);
/* Whether the other selector matches nothing that is within this bound. */
bool bound_excludes(const bound_t *self, const bounds_t *other);

/* For an identifier that has a bound, this stays the same for as long as the message exists. */
uint64_t sort_key_of(slice_t identifier, const selector_input_t *input);

#endif
