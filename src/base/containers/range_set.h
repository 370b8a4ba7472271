/* A set of numbers, kept as sorted half-open ranges that never touch. All zeros is the empty set. */
#ifndef BASE_CONTAINERS_RANGE_SET_H
#define BASE_CONTAINERS_RANGE_SET_H

#include <stdbool.h>

#include "base/containers/deque.h"

typedef struct {
    uint64_t from;
    uint64_t to;
} range_t;

typedef struct {
    deque_t list;
} ranges_t;

/* What ranges_next gives when nothing follows. */
#define RANGE_NONE ((range_t){UINT64_MAX, UINT64_MAX})

/* These two return false, and change nothing, if memory runs out. */
bool ranges_try_add(ranges_t *self, uint64_t from, uint64_t to);
bool ranges_try_remove(ranges_t *self, uint64_t from, uint64_t to);
/* The index of the first range that ends after `number`. */
uint32_t ranges_first_ending_after(const ranges_t *self, uint64_t number);
/* The first range of members that are at least `from`. */
range_t ranges_next(const ranges_t *self, uint64_t from);
void ranges_free(ranges_t *self);

static inline uint32_t ranges_count(const ranges_t *self)
{
    return self->list.count;
}

static inline bool ranges_are_empty(const ranges_t *self)
{
    return self->list.count == 0;
}

static inline range_t ranges_at(const ranges_t *self, uint32_t index)
{
    return index < self->list.count ? *DEQUE_AT(range_t, &self->list, index) : RANGE_NONE;
}

static inline bool ranges_contain(const ranges_t *self, uint64_t number)
{
    return number != UINT64_MAX && ranges_next(self, number).from == number;
}

#endif
