/* An array of equal elements that is cheap to change near either end. All zeros is an empty one. */
#ifndef QUEUE_DEQUE_H
#define QUEUE_DEQUE_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *memory;
    uint32_t first;
    uint32_t count;
    uint32_t capacity;
} deque_t;

#define DEQUE_AT(type, deque, index) ((type *)(void *)(deque)->memory + (deque)->first + (index))
#define DEQUE_INSERT(type, deque, index) ((type *)deque_insert(deque, sizeof(type), index))
#define DEQUE_ERASE(type, deque, index, count) deque_erase(deque, sizeof(type), index, count)

/* Open a gap at `index` and return it. */
void *deque_insert(deque_t *self, size_t element_size, uint32_t index);
void deque_erase(deque_t *self, size_t element_size, uint32_t index, uint32_t count);
void deque_free(deque_t *self);

#endif
