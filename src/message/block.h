/*
 * Reference-counted memory that several messages point into, usually a received frame. The owner embeds a block_t next
 * to the frame and frees both in `destroy`. That runs on the thread that drops the last reference, perhaps after the
 * connection has closed.
 */
#ifndef MESSAGE_BLOCK_H
#define MESSAGE_BLOCK_H

#include <stdatomic.h>

#include "base/slice.h"

typedef struct block {
    atomic_size_t references;
    void (*destroy)(struct block *self);
} block_t;

/* A block that holds its own copy of `bytes`, given in `copy`. NULL without memory. */
block_t *block_new_copy(slice_t bytes, slice_t *copy);

/* The caller holds the first reference. */
static inline void block_init(block_t *self, void (*destroy)(block_t *self))
{
    atomic_init(&self->references, 1);
    self->destroy = destroy;
}

static inline block_t *block_retain(block_t *self)
{
    atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
    return self;
}

/* Accepts NULL. */
static inline void block_release(block_t *self)
{
    if (self && atomic_fetch_sub_explicit(&self->references, 1, memory_order_acq_rel) == 1)
        self->destroy(self);
}

#endif
