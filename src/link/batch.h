/*
 * Gathering messages into runs, and runs and commands into frames.
 *
 * A lone message leaves at once from the caller's thread. Only one that follows hard on another stays, until its frame
 * is full, any thread of the connection waits, or a timer of 50 us (1 ms in a long stream) fires.
 *
 *   if (!batch_continues(batch, &message->run)) {
 *       ... pack into batch_bytes(batch) what goes before a run, such as the start of a VERB_SEND ...
 *       batch_open_run(batch, &message->run);
 *   }
 *   batch_add(batch, message);
 *   err = batch_commit(batch);
 *
 * A command is packed into batch_bytes(), then batch_commit or batch_flush follows.
 */
#ifndef LINK_BATCH_H
#define LINK_BATCH_H

#include "link/reactor.h"
#include "message/message.h"
#include "wire/run.h"

struct zmq_msg_t;

/* One message on its way out. */
typedef struct {
    run_t run;                     /* `count` and `items` are not read */
    const zjms_message_t *message; /* packed straight into the frame */
    slice_t item;                  /* or, when that is NULL, its item */
} outgoing_t;

static inline size_t outgoing_size(const outgoing_t *self)
{
    return self->message ? message_packed_size(self->message) : self->item.size;
}

/* The frame is lent. */
typedef void batch_send_fn(void *user, struct zmq_msg_t *frame);

typedef struct {
    reactor_t *reactor;
    batch_send_fn *send;
    void *user;
    list_t pending;    /* in the reactor's list while it holds anything */
    unsigned fanout;   /* how many sockets a frame goes to */
    int64_t sent_ns;   /* when its last frame left */
    bool fills_frames; /* that frame was a large one */
    buffer_t bytes;
    size_t committed;      /* the part of `bytes` that is whole */
    run_t run;             /* the open run; its `count` is 0 when there is none */
    size_t destination_at; /* where in `bytes` its destination is */
    size_t items_at;       /* and its items start */
} batch_t;

void batch_init(batch_t *self, reactor_t *reactor, batch_send_fn *send, void *user);
/* Drop what is unsent and free the memory. The batch can be used again. */
void batch_discard(batch_t *self);

/* Whether the message has the open run's envelope and times, and its next sequence number. */
bool batch_continues(const batch_t *self, const run_t *run);
/* End any open run, and lend the frame to pack into. */
buffer_t *batch_bytes(batch_t *self);
void batch_open_run(batch_t *self, const run_t *run);
void batch_add(batch_t *self, const outgoing_t *message);
/* Send now or soon. ZJMS_ENOMEM undoes all since the last commit or whole message, and nothing before it. */
zjms_err_t batch_commit(batch_t *self);
/* The same, but send now. */
zjms_err_t batch_flush(batch_t *self);
/* The same, but send now only if the frame is full. */
zjms_err_t batch_hold(batch_t *self);
/* Whether batch_commit would hold: sends are coming faster than frames can leave. */
bool batch_is_crowded(const batch_t *self);

static inline bool batch_is_empty(const batch_t *self)
{
    return self->bytes.size == 0;
}

/* Send all that the connection has batched. reactor_wait does this by itself. */
void reactor_flush(reactor_t *reactor);

#endif
