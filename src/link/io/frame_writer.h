/*
 * Gathering messages into runs, and runs and commands into frames.
 *
 * A lone message leaves at once from the caller's thread. Only one that follows hard on another stays, until its frame
 * is full, any thread of the connection waits, or a timer of 50 us (1 ms in a long stream) fires.
 *
 *   if (!frame_writer_continues(batch, &message->run)) {
 *       ... pack into frame_writer_bytes(batch) what goes before a run, such as the start of a VERB_SEND ...
 *       frame_writer_open_batch(batch, &message->run);
 *   }
 *   frame_writer_add(batch, message);
 *   err = frame_writer_commit(batch);
 *
 * A command is packed into frame_writer_bytes(), then frame_writer_commit or frame_writer_flush follows.
 */
#ifndef LINK_IO_FRAME_WRITER_H
#define LINK_IO_FRAME_WRITER_H

#include "link/io/reactor.h"
#include "message/message.h"
#include "wire/batch.h"

struct zmq_msg_t;

/* One message on its way out. */
typedef struct {
    batch_t batch;                 /* `count` and `items` are not read */
    const zjms_message_t *message; /* packed straight into the frame */
    slice_t encoded;               /* or, when that is NULL, its item */
} outgoing_t;

static inline size_t outgoing_size(const outgoing_t *self)
{
    return self->message ? message_packed_size(self->message) : self->encoded.size;
}

/* The frame is lent. */
typedef void frame_writer_send_fn(void *user, struct zmq_msg_t *frame);

typedef struct {
    reactor_t *reactor;
    frame_writer_send_fn *send;
    void *user;
    list_t pending;    /* in the reactor's list while it holds anything */
    unsigned fanout;   /* how many sockets a frame goes to */
    int64_t sent_ns;   /* when its last frame left */
    bool fills_frames; /* that frame was a large one */
    buffer_t bytes;
    size_t committed;      /* the part of `bytes` that is whole */
    batch_t batch;         /* the open run; its `count` is 0 when there is none */
    size_t destination_at; /* where in `bytes` its destination is */
    size_t messages_at;    /* and its items start */
} frame_writer_t;

void frame_writer_init(frame_writer_t *self, reactor_t *reactor, frame_writer_send_fn *send, void *user);
/* Drop what is unsent and free the memory. The batch can be used again. */
void frame_writer_discard(frame_writer_t *self);

/* Whether the message has the open run's envelope and times, and its next sequence number. */
bool frame_writer_continues(const frame_writer_t *self, const batch_t *batch);
/* End any open run, and lend the frame to pack into. */
buffer_t *frame_writer_bytes(frame_writer_t *self);
void frame_writer_open_batch(frame_writer_t *self, const batch_t *batch);
void frame_writer_add(frame_writer_t *self, const outgoing_t *message);
/* Send now or soon. ZJMS_ENOMEM undoes all since the last commit or whole message, and nothing before it. */
zjms_err_t frame_writer_commit(frame_writer_t *self);
/* The same, but send now. */
zjms_err_t frame_writer_flush(frame_writer_t *self);
/* The same, but send now only if the frame is full. */
zjms_err_t frame_writer_hold(frame_writer_t *self);
/* Whether frame_writer_commit would hold: sends are coming faster than frames can leave. */
bool frame_writer_is_busy(const frame_writer_t *self);

static inline bool frame_writer_is_empty(const frame_writer_t *self)
{
    return self->bytes.size == 0;
}

/* Send all that the connection has batched. reactor_wait does this by itself. */
void reactor_flush(reactor_t *reactor);

#endif
