/* Allocation and maps for the engine, which aborts when memory runs out, as the CZMQ containers under it do. */
#ifndef QUEUE_UTIL_MEMORY_H
#define QUEUE_UTIL_MEMORY_H

#include <czmq.h>

#include "base/buffer.h"

#define NEW(type) ((type *)must_have(calloc(1, sizeof(type))))

void *must_have(void *allocated) __attribute__((returns_nonnull));
/* An absent slice gives NULL. */
char *text_copy(slice_t text);
/* Either may be NULL. */
bool text_equals(const char *a, const char *b);

/* Neither kind of map copies its keys, which usually lie inside the values. */
zhashx_t *map_by_text(void);
/* The keys of this map point to a uint64_t. */
zhashx_t *map_by_number(void);
void *map_find_text(zhashx_t *map, slice_t key);

static inline void *map_find_number(zhashx_t *map, uint64_t key)
{
    return zhashx_lookup(map, &key);
}

/* Ask the CPU to cache these bytes. They need not all be there. */
static inline __attribute__((always_inline)) void memory_preload(const void *start, size_t size)
{
    enum { LINE = 64 };
    for (size_t offset = 0; offset < size; offset += LINE)
        __builtin_prefetch((const char *)start + offset);
    __builtin_prefetch((const char *)start + size - 1);
}

uint64_t hash_bytes(slice_t bytes);

#endif
