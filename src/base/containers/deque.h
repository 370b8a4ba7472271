/*
 * A double-ended array of fixed-size elements with cheap insertion and removal anywhere. All zeros is an empty one.
 *
 * A large one is a tiered vector. Each block is circular, so a change in the middle moves one element per block and
 * costs about the square root of the count. Neighbouring elements may therefore not be adjacent in memory.
 */
#ifndef BASE_CONTAINERS_DEQUE_H
#define BASE_CONTAINERS_DEQUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *memory;
    uint32_t first;
    uint32_t count;
    uint32_t capacity;
    uint32_t block_bits; /* 0 without blocks; else their rotations lie just before `memory`, the last first */
} deque_t;

/* Where in `memory` the element is that would be at `place` if no block were rotated. */
static inline uint32_t deque_slot(const deque_t *self, uint32_t place)
{
    if (self->block_bits == 0)
        return place;
    uint32_t mask = (1U << self->block_bits) - 1;
    uint32_t rotation = *((const uint32_t *)(const void *)self->memory - 1 - (place >> self->block_bits));
    return (place & ~mask) | ((place + rotation) & mask);
}

static inline void *deque_at(const deque_t *self, size_t element_size, uint32_t index)
{
    return self->memory + deque_slot(self, self->first + index) * element_size;
}

#define DEQUE_AT(type, deque, index) ((type *)deque_at(deque, sizeof(type), index))
#define DEQUE_TRY_INSERT(type, deque, index) ((type *)deque_try_insert(deque, sizeof(type), index))
#define DEQUE_ERASE(type, deque, index, count) deque_erase(deque, sizeof(type), index, count)

/* Opens a gap at `index` and returns it. Returns NULL, and changes nothing, if memory runs out. */
void *deque_try_insert(deque_t *self, size_t element_size, uint32_t index);
/* Opens a gap of `count` elements. Returns false, and changes nothing, if memory runs out. */
bool deque_try_insert_many(deque_t *self, size_t element_size, uint32_t index, uint32_t count);
void deque_erase(deque_t *self, size_t element_size, uint32_t index, uint32_t count);
void deque_free(deque_t *self);

/* Binary search in a deque of sorted ranges: returns the index of the first one that ends after `number`. */
static inline uint32_t deque_first_ending_after(const deque_t *self, uint64_t number,
                                                uint64_t (*end_at)(const deque_t *self, uint32_t index))
{
    uint32_t low = 0;
    uint32_t high = self->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (end_at(self, middle) > number)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

#endif
