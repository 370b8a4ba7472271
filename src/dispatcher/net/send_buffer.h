/*
 * The bytes queued for one peer. ZeroMQ's high-water mark counts frames, whatever their size, and gives no notice when
 * a queue drains. So the sockets have none, and a send buffer counts the bytes that ZeroMQ has not yet freed.
 */
#ifndef DISPATCHER_NET_SEND_BUFFER_H
#define DISPATCHER_NET_SEND_BUFFER_H

#include <zmq.h>

#include "base/buffer.h"

typedef struct send_buffer_usage send_buffer_usage_t;

typedef struct {
    buffer_t buffer; /* the next frame */
    send_buffer_usage_t *usage;
} send_buffer_t;

/*
 * A stopped peer reads nothing, so a large frame may stay queued for ever. Once the frames of all send buffers take
 * `bytes` of memory, large ones go to temporary files in `folder`, which must outlive the send buffers.
 */
void send_buffers_limit(uint64_t bytes, const char *folder);

/* The eventfd `wake_fd` must stay open until ZeroMQ's context has ended. */
bool send_buffer_init(send_buffer_t *self, int wake_fd);
void send_buffer_free(send_buffer_t *self);

/* Turn the buffer into a frame, leaving it empty. False when memory ran out, now or while it was filled. */
bool send_buffer_take_frame(send_buffer_t *self, zmq_msg_t *frame);
/* The memory held by the buffer and by frames that are not yet written. */
size_t send_buffer_size(const send_buffer_t *self);
/* Signal `wake_fd` when the queued frames next shrink to `size`. They may have already, so check afterwards. */
void send_buffer_wake_at(send_buffer_t *self, size_t size);

#endif
