/* A set of numbers, kept as sorted half-open ranges that never touch. All zeros is the empty set. */
#ifndef QUEUE_RANGES_H
#define QUEUE_RANGES_H

#include "base/buffer.h"
#include "base/scan.h"
#include "queue/deque.h"

typedef struct {
    uint64_t from;
    uint64_t to;
} range_t;

typedef struct {
    deque_t list;
} ranges_t;

/* What ranges_next gives when nothing follows. */
#define RANGE_NONE ((range_t){UINT64_MAX, UINT64_MAX})

void ranges_add(ranges_t *self, uint64_t from, uint64_t to);
/* For sets of places to look at: bounds the memory by taking in some numbers that were never added. */
void ranges_add_roughly(ranges_t *self, uint64_t from, uint64_t to);
void ranges_add_all(ranges_t *self, const ranges_t *other);
void ranges_remove(ranges_t *self, uint64_t from, uint64_t to);
/* The first range of members that are at least `from`. */
range_t ranges_next(const ranges_t *self, uint64_t from);
void ranges_free(ranges_t *self);
void ranges_pack(buffer_t *out, const ranges_t *self);
/* Adds what it reads. */
void ranges_scan(scan_t *scan, ranges_t *self);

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
