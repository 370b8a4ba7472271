#include "base/containers/heap.h"

static uint32_t count_of(const heap_t *self)
{
    return (uint32_t)(self->nodes.size / sizeof(heap_node_t *));
}

static heap_node_t **at(const heap_t *self, uint32_t slot)
{
    return (heap_node_t **)(void *)self->nodes.data + (slot - 1);
}

static bool is_sooner(const heap_node_t *a, const heap_node_t *b)
{
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->order < b->order;
}

static void put(heap_t *self, heap_node_t *node, uint32_t slot)
{
    *at(self, slot) = node;
    node->slot = slot;
}

/* Puts `node` in the free `slot`, then moves it up or down to where it belongs. */
static void sift(heap_t *self, heap_node_t *node, uint32_t slot)
{
    uint32_t count = count_of(self);
    for (; slot > 1 && is_sooner(node, *at(self, slot / 2)); slot /= 2)
        put(self, *at(self, slot / 2), slot);
    for (uint32_t child = 2 * slot; child <= count; child = 2 * slot) {
        if (child < count && is_sooner(*at(self, child + 1), *at(self, child)))
            child++;
        if (!is_sooner(*at(self, child), node))
            break;
        put(self, *at(self, child), slot);
        slot = child;
    }
    put(self, node, slot);
}

bool heap_add(heap_t *self, heap_node_t *node)
{
    if (!buffer_reserve(&self->nodes, sizeof(heap_node_t *)))
        return false;
    self->nodes.size += sizeof(heap_node_t *);
    sift(self, node, count_of(self));
    return true;
}

void heap_remove(heap_t *self, heap_node_t *node)
{
    heap_node_t *last = *at(self, count_of(self));
    self->nodes.size -= sizeof(heap_node_t *);
    if (last != node)
        sift(self, last, node->slot);
    node->slot = 0;
}

void heap_free(heap_t *self)
{
    buffer_free(&self->nodes);
}
