/* A transaction's messages for live subscribers, held until it commits. All zeros holds none. Needs the mutex. */
#ifndef CLIENT_SEND_TRANSACTION_BUFFER_H
#define CLIENT_SEND_TRANSACTION_BUFFER_H

#include "base/spill.h"
#include "client/util/close_guard.h"
#include "link/io/frame_writer.h"

struct send_route;

typedef struct {
    buffer_t batches;
    spill_t spill;     /* the earlier items */
    buffer_t messages; /* each after its size */
} transaction_buffer_t;

/* Make room, so that transaction_buffer_add cannot fail. Past `limit` bytes, its items go to a file in the home. */
zjms_err_t transaction_buffer_reserve(transaction_buffer_t *self, size_t encoded_size, uint64_t limit);
void transaction_buffer_add(transaction_buffer_t *self, struct send_route *route, const outgoing_t *message,
                            size_t encoded_size);
/* Move all of `other` to the end of `self`, or nothing when memory or the disk runs out. */
zjms_err_t transaction_buffer_move(transaction_buffer_t *self, transaction_buffer_t *other);
/*
 * Publish everything and let go of it. A commit cannot be undone, so subscribers that have no room once `patience`
 * (which may be NULL) has run out get their messages all the same. It fails only for want of memory or descriptors.
 */
zjms_err_t transaction_buffer_publish(transaction_buffer_t *self, const deadline_t *deadline);
void transaction_buffer_discard(transaction_buffer_t *self);

static inline bool transaction_buffer_is_empty(const transaction_buffer_t *self)
{
    return self->batches.size == 0;
}

#endif
