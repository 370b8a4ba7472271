/*
 * What is on its way to one peer. ZeroMQ's high-water mark counts frames, whatever their size, and cannot say when
 * there is room again. So sockets have none, and an outbox counts the bytes that ZeroMQ has not yet let go of.
 */
#ifndef DISPATCHER_OUTBOX_H
#define DISPATCHER_OUTBOX_H

#include <zmq.h>

#include "base/buffer.h"

typedef struct outbox_gauge outbox_gauge_t;

typedef struct {
    buffer_t buffer; /* the next frame */
    outbox_gauge_t *gauge;
} outbox_t;

/*
 * A peer that is stopped reads nothing, and so may be owed a large message for ever. Once the frames of all outboxes
 * take `bytes` of memory, large ones wait in temporary files in `folder`, which must outlast the outboxes.
 */
void outboxes_limit(uint64_t bytes, const char *folder);

/* The eventfd `wake_fd` must stay open until ZeroMQ's context has ended. */
bool outbox_init(outbox_t *self, int wake_fd);
void outbox_free(outbox_t *self);

/* Turn the buffer into a frame, leaving it empty. False when memory ran out, now or while it was filled. */
bool outbox_take_frame(outbox_t *self, zmq_msg_t *frame);
/* The memory held by the buffer and by frames that are not yet written. */
size_t outbox_size(const outbox_t *self);
/* Signal `wake_fd` when the frames next fall to `size`. They may have already, so look again afterwards. */
void outbox_wake_at(outbox_t *self, size_t size);

#endif
