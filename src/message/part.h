/*
 * A message's body or properties: the bytes after their str, bin, array or map header. They always stay encoded, so
 * sending is just a copy. Values that getters lend to the caller are built on demand, and are valid until the next
 * change.
 */
#ifndef MESSAGE_PART_H
#define MESSAGE_PART_H

#include <zjms/value.h>

#include "base/error.h"
#include "base/slice.h"

enum { PART_MAX_SIZE = INT32_MAX - 1 };

typedef struct {
    char *data; /* NULL for a null text or object */
    uint32_t size;
    uint32_t capacity; /* 0 while `data` is borrowed from a frame, and must not be written */
    uint32_t count;    /* of pairs or stream fields */
    bool on_heap;      /* otherwise `data` lies in a frame or in the message's own allocation */
    bool read_only;
    uint64_t name_bits; /* a bit for each name that pairs.c has set, so that most new ones need no search */
    struct loans *loans;
    struct pair_index *index; /* kept by pairs.c */
} part_t;

#define part_too_large() error_set(ZJMS_ETOOLARGE, "a message's body must be smaller than 2 GiB")

/* Free what the part holds, leaving it empty and writable. */
void part_clear(part_t *self);
/* `copy` starts empty. It goes on borrowing what the original borrows. */
zjms_err_t part_copy(const part_t *self, part_t *copy);
/* Make the part a copy of `content`, which may be absent or lent by the part. A NUL follows it. */
zjms_err_t part_assign(part_t *self, slice_t content);
/* Turn the `old_size` bytes at `offset` into `new_size` bytes, for the caller to fill and then call part_changed. */
zjms_err_t part_splice(part_t *self, size_t offset, size_t old_size, size_t new_size);
void part_end_loans(part_t *self);

/*
 * Returns space for a value built from the bytes at `offset`, as long as those bytes plus one for a NUL. Two values
 * never overlap, because a string in the part is always followed by the next value's header. Returns NULL if memory
 * runs out.
 */
char *part_lend_space(part_t *self, size_t offset);
/* Convert a value that lies in the part and lend the result, with a NUL after a string. */
zjms_err_t part_lend(part_t *self, zjms_value_t value, zjms_type_t type, zjms_value_t *result);
/* Lend the whole part, which is not null, as a string. */
zjms_err_t part_lend_text(part_t *self, zjms_value_t *result);

static inline void part_changed(part_t *self)
{
    if (self->loans)
        part_end_loans(self);
}

static inline bool part_holds_memory(const part_t *self)
{
    return self->on_heap || self->loans || self->index;
}

static inline slice_t part_slice(const part_t *self)
{
    return (slice_t){self->data ? self->data : "", self->size};
}

#endif
