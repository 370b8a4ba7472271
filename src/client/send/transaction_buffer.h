/*
 * Buffers a transaction's messages for live subscribers until it commits. A zeroed buffer is empty. Call these with the
 * mutex held.
 */
#ifndef CLIENT_SEND_TRANSACTION_BUFFER_H
#define CLIENT_SEND_TRANSACTION_BUFFER_H

#include "base/spill.h"
#include "client/util/close_guard.h"
#include "link/io/frame_writer.h"

struct send_route;

typedef struct {
    buffer_t batches;
    spill_t spill;     /* the earlier messages, once they pass the memory limit */
    buffer_t messages; /* each is preceded by its size */
} transaction_buffer_t;

/* Allocate, so that transaction_buffer_add cannot fail. Past `limit` bytes, messages move to a file in the home. */
zjms_err_t transaction_buffer_reserve(transaction_buffer_t *self, size_t encoded_size, uint64_t limit);
void transaction_buffer_add(transaction_buffer_t *self, struct send_route *route, const outgoing_t *message,
                            size_t encoded_size);
/* Move all of `other` to the end of `self`. If memory or disk space runs out, nothing moves. */
zjms_err_t transaction_buffer_move(transaction_buffer_t *self, transaction_buffer_t *other);
/*
 * Publish all the messages and empty the buffer. A commit cannot be undone, so a subscriber that is still full at the
 * deadline gets its messages anyway. With a NULL deadline it does not wait. It fails only when memory or descriptors
 * run out.
 */
zjms_err_t transaction_buffer_publish(transaction_buffer_t *self, const deadline_t *deadline);
void transaction_buffer_discard(transaction_buffer_t *self);

static inline bool transaction_buffer_is_empty(const transaction_buffer_t *self)
{
    return self->batches.size == 0;
}

#endif
