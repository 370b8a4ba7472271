#include "message/block.h"

#include <stdlib.h>

static void free_copy(block_t *self)
{
    free(self);
}

block_t *block_new_copy(slice_t bytes, slice_t *copy)
{
    *copy = (slice_t){0};
    block_t *self = malloc(sizeof *self + bytes.size);
    if (!self)
        return NULL;
    block_init(self, free_copy);
    if (bytes.size > 0)
        memcpy(self + 1, bytes.data, bytes.size);
    *copy = (slice_t){(const char *)(self + 1), bytes.size};
    return self;
}
