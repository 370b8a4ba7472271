/* A bounded set of positions of any queues, kept as sorted spans. All zeros is an empty one. */
#ifndef STORE_POSITIONS_H
#define STORE_POSITIONS_H

#include <stdint.h>

#include "base/buffer.h"

/* The positions [from, to) of one queue. */
typedef struct {
    uint64_t queue;
    uint64_t from;
    uint64_t to;
} span_t;

typedef struct {
    buffer_t list;
} positions_t;

/* False, with the set unchanged, when it has too many separate spans. */
bool positions_add(positions_t *self, span_t span);
bool positions_cover(const positions_t *self, span_t span);
bool positions_overlap(const positions_t *self, span_t span);
void positions_free(positions_t *self);

#endif
