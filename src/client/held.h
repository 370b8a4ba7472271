/* A transaction's messages for live subscribers, held until it commits. All zeros holds none. Needs the mutex. */
#ifndef CLIENT_HELD_H
#define CLIENT_HELD_H

#include "base/spill.h"
#include "client/gate.h"
#include "link/io/frame_writer.h"

struct target;

typedef struct {
    buffer_t batches;
    spill_t spill;     /* the earlier items */
    buffer_t messages; /* each after its size */
} held_t;

/* Make room, so that held_add cannot fail. Past `limit` bytes, its items go to a file in the home. */
zjms_err_t held_reserve(held_t *self, size_t encoded_size, uint64_t limit);
void held_add(held_t *self, struct target *target, const outgoing_t *message, size_t encoded_size);
/* Move all of `other` to the end of `self`, or nothing when memory or the disk runs out. */
zjms_err_t held_move(held_t *self, held_t *other);
/*
 * Publish everything and let go of it. A commit cannot be undone, so subscribers that have no room once `patience`
 * (which may be NULL) has run out get their messages all the same. It fails only for want of memory or descriptors.
 */
zjms_err_t held_publish(held_t *self, const patience_t *patience);
void held_discard(held_t *self);

static inline bool held_is_empty(const held_t *self)
{
    return self->batches.size == 0;
}

#endif
