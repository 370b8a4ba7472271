/*
 * A growing array of bytes; all zeros is an empty one. Running out of memory sets `failed` and drops that write, so
 * a writer checks once, at the end.
 */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/slice.h"

typedef struct {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} buffer_t;

bool buffer_grow(buffer_t *self, size_t extra);
void buffer_free(buffer_t *self);
/* Append text, followed by a NUL that `size` does not count. */
void buffer_printf(buffer_t *self, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool buffer_reserve(buffer_t *self, size_t extra)
{
    return self->capacity - self->size >= extra || buffer_grow(self, extra);
}

static inline void buffer_append(buffer_t *self, const void *data, size_t size)
{
    if (size > 0 && buffer_reserve(self, size)) {
        memcpy(self->data + self->size, data, size);
        self->size += size;
    }
}

static inline void buffer_clear(buffer_t *self)
{
    self->size = 0;
    self->failed = false;
}

static inline slice_t buffer_slice(const buffer_t *self)
{
    return (slice_t){self->data ? self->data : "", self->size};
}

#endif
