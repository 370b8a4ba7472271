/* A bounded set of positions in any number of queues: one range set for each queue. All zeros is an empty one. */
#ifndef STORE_UTIL_POSITIONS_H
#define STORE_UTIL_POSITIONS_H

#include <stdbool.h>

#include "base/containers/deque.h"

/* The positions [from, to) of one queue. */
typedef struct {
    uint64_t queue;
    uint64_t from;
    uint64_t to;
} position_range_t;

typedef struct {
    deque_t queues; /* sorted by queue number */
    uint32_t range_count;
} positions_t;

/* Returns false, and leaves the set unchanged, if it has too many separate ranges or memory runs out. */
bool positions_add(positions_t *self, position_range_t span);
bool positions_cover(const positions_t *self, position_range_t span);
bool positions_overlap(const positions_t *self, position_range_t span);
void positions_free(positions_t *self);

#endif
