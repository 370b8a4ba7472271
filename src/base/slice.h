/* A borrowed stretch of bytes. A NULL `data` means absent, which differs from empty. */
#ifndef BASE_SLICE_H
#define BASE_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct {
    const char *data;
    size_t size;
} slice_t;

/* The arguments for a "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).size, (slice).data ? (slice).data : ""

static inline slice_t slice_of(const char *text)
{
    return (slice_t){text, text ? strlen(text) : 0};
}

static inline bool slice_equals(slice_t a, slice_t b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_is(slice_t slice, const char *text)
{
    return slice_equals(slice, slice_of(text));
}

static inline bool slice_starts_with(slice_t slice, const char *prefix)
{
    size_t size = strlen(prefix);
    return slice.data && slice.size >= size && memcmp(slice.data, prefix, size) == 0;
}

#endif
