/*
 * Packs messages into batches, and batches and commands into frames.
 *
 * A lone message is sent at once from the caller's thread. One that comes within a few microseconds of the last is held
 * until its frame is full, a thread of the connection waits, or a linger timer fires. The timer is 50 us, or 1 ms
 * during a bulk send. The 50 us grow with the number of sockets that a frame goes to, up to that 1 ms. While frames go
 * through a ring, the first few of a burst are sent at once too.
 *
 *   if (!frame_writer_continues(writer, &message->batch)) {
 *       ... pack into frame_writer_bytes(writer) what goes before a batch, such as the start of a VERB_SEND ...
 *       frame_writer_open_batch(writer, &message->batch);
 *   }
 *   frame_writer_add(writer, message);
 *   err = frame_writer_commit(writer);
 *
 * A command is packed into frame_writer_bytes(), then frame_writer_commit or frame_writer_flush follows.
 */
#ifndef LINK_IO_FRAME_WRITER_H
#define LINK_IO_FRAME_WRITER_H

#include "link/io/reactor.h"
#include "message/message.h"
#include "wire/batch.h"
#include "wire/login.h"

struct zmq_msg_t;

/* One message on its way out. */
typedef struct {
    batch_t batch;                 /* `count` and `messages` are not read */
    const zjms_message_t *message; /* packed straight into the frame */
    slice_t encoded;               /* or, when that is NULL, the encoded message */
} outgoing_t;

static inline size_t outgoing_size(const outgoing_t *self)
{
    return self->message ? message_packed_size(self->message) : self->encoded.size;
}

/* The frame is valid only during the call. */
typedef void frame_writer_send_fn(void *user, struct zmq_msg_t *frame);

typedef struct {
    reactor_t *reactor;
    frame_writer_send_fn *send;
    void *user;
    list_t pending;    /* in the reactor's list while it holds anything */
    unsigned fanout;   /* how many sockets a frame goes to */
    size_t bulk_size;  /* where a frame that is being held ends */
    int64_t sent_ns;   /* when its last frame left */
    bool fills_frames; /* that frame was large */
    buffer_t bytes;
    size_t committed;             /* the size of the complete commands in `bytes` */
    batch_t batch;                /* the open batch; its `count` is 0 when there is none */
    size_t destination_at;        /* the offset in `bytes` of that batch's destination */
    size_t messages_at;           /* the offset of its first message */
    size_t tail_size;             /* of the open batch; it moves along behind the messages */
    char sender[LOGIN_NAME_MOST]; /* the open batch's user */
} frame_writer_t;

void frame_writer_init(frame_writer_t *self, reactor_t *reactor, frame_writer_send_fn *send, void *user);
/* Drop what is unsent and free the memory. The writer can be used again. */
void frame_writer_discard(frame_writer_t *self);

/* Whether the message has the open batch's envelope and times, and its next sequence number. */
bool frame_writer_continues(const frame_writer_t *self, const batch_t *batch);
/* End any open batch, and return the frame's buffer to pack into. */
buffer_t *frame_writer_bytes(frame_writer_t *self);
void frame_writer_open_batch(frame_writer_t *self, const batch_t *batch);
void frame_writer_add(frame_writer_t *self, const outgoing_t *message);
/* Send now, or soon if the writer is busy. ZJMS_ENOMEM drops only what came after the last commit or whole message. */
zjms_err_t frame_writer_commit(frame_writer_t *self);
/* Like frame_writer_commit, but it always sends now. */
zjms_err_t frame_writer_flush(frame_writer_t *self);
/* Like frame_writer_commit, but it sends now only if the frame is full. */
zjms_err_t frame_writer_hold(frame_writer_t *self);
/* Whether frame_writer_commit would hold: sends are coming faster than frames can leave. */
bool frame_writer_is_busy(const frame_writer_t *self);

static inline bool frame_writer_is_empty(const frame_writer_t *self)
{
    return self->bytes.size == 0;
}

/* Send what all the connection's writers hold. reactor_wait does this by itself. */
void reactor_flush(reactor_t *reactor);

#endif
