#include "queue/deque.h"

#include "queue/memory.h"

enum { SMALLEST = 4, WORTH_SHRINKING = 64 };

static void reallocate(deque_t *self, size_t element_size)
{
    uint32_t capacity = 2 * self->count + SMALLEST;
    uint32_t first = self->count / 4;
    char *memory = must_have(malloc(capacity * element_size));
    if (self->count > 0)
        memcpy(memory + first * element_size, self->memory + self->first * element_size, self->count * element_size);
    free(self->memory);
    *self = (deque_t){memory, first, self->count, capacity};
}

void *deque_insert(deque_t *self, size_t element_size, uint32_t index)
{
    bool near_front = index < self->count / 2 && self->first > 0;
    if (!near_front && self->first + self->count == self->capacity)
        reallocate(self, element_size);
    char *start = self->memory + self->first * element_size;
    if (near_front) {
        memmove(start - element_size, start, index * element_size);
        self->first--;
    } else {
        memmove(start + (index + 1) * element_size, start + index * element_size, (self->count - index) * element_size);
    }
    self->count++;
    return self->memory + (self->first + index) * element_size;
}

void deque_erase(deque_t *self, size_t element_size, uint32_t index, uint32_t count)
{
    if (count == 0)
        return;
    char *start = self->memory + self->first * element_size;
    uint32_t after = self->count - index - count;
    if (index < after) {
        memmove(start + count * element_size, start, index * element_size);
        self->first += count;
    } else {
        memmove(start + index * element_size, start + (index + count) * element_size, after * element_size);
    }
    self->count -= count;
    if (self->count == 0)
        self->first = 0;
    if (self->capacity > WORTH_SHRINKING && self->count < self->capacity / 8)
        reallocate(self, element_size);
}

void deque_free(deque_t *self)
{
    free(self->memory);
    *self = (deque_t){0};
}
