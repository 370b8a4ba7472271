#include "base/containers/deque.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { SMALLEST = 4, WORTH_SHRINKING = 64, WORTH_BLOCKS = 512, LEAST_BLOCK_BITS = 5, ALIGNMENT = 16 };

static size_t rotations_size(const deque_t *self)
{
    size_t blocks = self->block_bits ? self->capacity >> self->block_bits : 0;
    return (blocks * sizeof(uint32_t) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static uint32_t *rotation_at(const deque_t *self, uint32_t place)
{
    return (uint32_t *)(void *)self->memory - 1 - (place >> self->block_bits);
}

static uint32_t block_mask(const deque_t *self)
{
    return self->block_bits ? (1U << self->block_bits) - 1 : UINT32_MAX;
}

static char *address(const deque_t *self, size_t element_size, uint32_t place)
{
    return self->memory + deque_slot(self, place) * element_size;
}

/* How many elements below `place`, and how many above it, are adjacent to it in memory. */
static uint32_t joined_below(const deque_t *self, uint32_t place)
{
    return MIN(place & block_mask(self), deque_slot(self, place) & block_mask(self));
}

static uint32_t joined_above(const deque_t *self, uint32_t place)
{
    return block_mask(self) - MAX(place & block_mask(self), deque_slot(self, place) & block_mask(self));
}

static bool reallocate(deque_t *self, size_t element_size)
{
    deque_t new = {.first = self->count / 4, .count = self->count, .capacity = 2 * self->count + SMALLEST};
    if (new.capacity >= WORTH_BLOCKS) {
        for (new.block_bits = LEAST_BLOCK_BITS; (uint64_t)1 << 2 * new.block_bits < new.capacity;)
            new.block_bits++;
        new.capacity = (new.capacity | block_mask(&new)) + 1;
    }
    size_t before = rotations_size(&new);
    char *allocated = malloc(before + (size_t) new.capacity *element_size);
    if (!allocated)
        return false;
    new.memory = (char *)memset(allocated, 0, before) + before;
    for (uint32_t i = 0, count; i < self->count; i += count) {
        count = 1 + MIN(self->count - i - 1, joined_above(self, self->first + i));
        memcpy(deque_at(&new, element_size, i), deque_at(self, element_size, i), count * element_size);
    }
    deque_free(self);
    *self = new;
    return true;
}

/* Move the elements at the places [from, to) up by one. */
static void move_up(deque_t *self, size_t element_size, uint32_t from, uint32_t to)
{
    uint32_t mask = block_mask(self);
    while (to > from) {
        if ((to & mask) == mask && to - from > mask) {
            --*rotation_at(self, to);
            to -= mask;
        }
        uint32_t count = MAX(MIN(to - from, joined_below(self, to)), 1);
        to -= count;
        memmove(address(self, element_size, to + 1), address(self, element_size, to), count * element_size);
    }
}

/* Move the elements at the places (from, to] down by one. */
static void move_down(deque_t *self, size_t element_size, uint32_t from, uint32_t to)
{
    uint32_t mask = block_mask(self);
    while (from < to) {
        if ((from & mask) == 0 && to - from > mask) {
            ++*rotation_at(self, from);
            from += mask;
        }
        uint32_t count = MAX(MIN(to - from, joined_above(self, from)), 1);
        memmove(address(self, element_size, from), address(self, element_size, from + 1), count * element_size);
        from += count;
    }
}

void *deque_try_insert(deque_t *self, size_t element_size, uint32_t index)
{
    bool near_front = index < self->count / 2;
    bool is_full =
        near_front ? self->first == 0 && self->count >= SMALLEST : self->first + self->count == self->capacity;
    if (is_full && !reallocate(self, element_size))
        return NULL;
    if (index == self->count)
        return deque_at(self, element_size, self->count++);
    if (near_front && self->first > 0) {
        self->first--;
        move_down(self, element_size, self->first, self->first + index);
    } else {
        move_up(self, element_size, self->first + index, self->first + self->count);
    }
    self->count++;
    return deque_at(self, element_size, index);
}

/* Past this many, moving each neighbour once is cheaper than opening or closing a gap one place at a time. */
static bool is_wide_gap(const deque_t *self, uint32_t count, uint32_t neighbours)
{
    return count > 1 + (self->block_bits ? neighbours >> self->block_bits : 0);
}

bool deque_try_insert_many(deque_t *self, size_t element_size, uint32_t index, uint32_t count)
{
    uint32_t after = self->count - index;
    /* A wide gap is opened at the nearer end, and then the neighbours cross it. */
    uint32_t at = !is_wide_gap(self, count, MIN(index, after)) ? index : index < after ? 0 : self->count;
    for (uint32_t i = 0; i < count; i++) {
        if (!deque_try_insert(self, element_size, at == 0 ? 0 : at + i)) {
            deque_erase(self, element_size, at, i);
            return false;
        }
    }
    for (uint32_t i = at; i < index; i++)
        memcpy(deque_at(self, element_size, i), deque_at(self, element_size, i + count), element_size);
    for (uint32_t i = at; i-- > index;)
        memcpy(deque_at(self, element_size, i + count), deque_at(self, element_size, i), element_size);
    return true;
}

void deque_erase(deque_t *self, size_t element_size, uint32_t index, uint32_t count)
{
    if (count == 0)
        return;
    uint32_t after = self->count - index - count;
    uint32_t start = self->first + index;
    bool is_wide = is_wide_gap(self, count, MIN(index, after));
    if (index < after) {
        for (uint32_t i = is_wide ? index : 0; i-- > 0;)
            memcpy(deque_at(self, element_size, i + count), deque_at(self, element_size, i), element_size);
        for (uint32_t i = 0; i < count && !is_wide; i++)
            move_up(self, element_size, self->first + i, start + i);
        self->first += count;
    } else {
        for (uint32_t i = index; i < index + after && is_wide; i++)
            memcpy(deque_at(self, element_size, i), deque_at(self, element_size, i + count), element_size);
        for (uint32_t i = count; i-- > 0 && !is_wide;)
            move_down(self, element_size, start + i, start + i + after);
    }
    self->count -= count;
    if (self->count == 0)
        self->first = 0;
    if (self->capacity > WORTH_SHRINKING && self->count < self->capacity / 8)
        reallocate(self, element_size);
}

void deque_free(deque_t *self)
{
    if (self->memory)
        free(self->memory - rotations_size(self));
    *self = (deque_t){0};
}
