/* A binary heap of deadlines, earliest first. Each node is embedded in its owner. All zeros is an empty heap. */
#ifndef BASE_CONTAINERS_HEAP_H
#define BASE_CONTAINERS_HEAP_H

#include <stdint.h>

#include "base/buffer.h"

typedef struct {
    int64_t at_ms;
    uint64_t order; /* breaks ties, lowest first */
    uint32_t slot;  /* its index in the heap, counted from 1, or 0 while it is in no heap */
} heap_node_t;

typedef struct {
    buffer_t nodes;
} heap_t;

/* Returns false, and changes nothing, if memory runs out. */
bool heap_add(heap_t *self, heap_node_t *node) __attribute__((warn_unused_result));
void heap_remove(heap_t *self, heap_node_t *node);
void heap_free(heap_t *self);

/* The earliest node, or NULL. */
static inline heap_node_t *heap_first(const heap_t *self)
{
    return self->nodes.size > 0 ? *(heap_node_t **)(void *)self->nodes.data : NULL;
}

#endif
