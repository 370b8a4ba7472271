/* A view of bytes that something else owns. A NULL `data` means absent, which differs from empty. */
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

/* What follows the first `count` bytes, which it must have. */
static inline slice_t slice_after(slice_t slice, size_t count)
{
    return (slice_t){slice.data + count, slice.size - count};
}

/* Whether there is a byte at `at`, and it is one of `characters`. */
static inline bool slice_has_at(slice_t slice, size_t at, const char *characters)
{
    return at < slice.size && slice.data[at] != '\0' && strchr(characters, slice.data[at]);
}

#endif
