/*
 * A ZeroMQ socket on a reactor. It starts with no high-water mark, because credit bounds what is queued, and with no
 * linger, because replies confirm what has arrived.
 */
#ifndef LINK_IO_SOCKET_H
#define LINK_IO_SOCKET_H

#include <zmq.h>

#include "link/io/reactor.h"
#include "link/os/curve.h"
#include "link/os/reply_slot.h"
#include "message/block.h"

/* The frame is valid only during the call, but may be moved from. Handlers may close any socket. */
typedef void socket_frame_fn(void *user, zmq_msg_t *frame);
/* A ZMQ_EVENT_* and its value. The frames that came before it have been handled. */
typedef void socket_event_fn(void *user, unsigned event, int value);

zjms_err_t socket_open(reactor_t *reactor, int type, socket_frame_fn *on_frame, void *user, reactor_socket_t **self_p);
/* No handler runs afterwards, and its waiters wake. */
void socket_close(reactor_socket_t **self_p);

void socket_set_option(reactor_socket_t *self, int option, int value);
/* Use CURVE as a client. Call it before connecting. */
zjms_err_t socket_secure(reactor_socket_t *self, const char *server_key, const curve_key_t *own_key);
/* Call it before binding or connecting. */
zjms_err_t socket_monitor(reactor_socket_t *self, int events, socket_event_fn *on_event, void *user);
zjms_err_t socket_bind(reactor_socket_t *self, const char *endpoint);
zjms_err_t socket_connect(reactor_socket_t *self, const char *endpoint);
/* What is queued for that endpoint is discarded. */
void socket_disconnect(reactor_socket_t *self, const char *endpoint);

/* Queue a frame, sharing its bytes; the caller keeps its own reference. No handler runs inside. */
void socket_send(reactor_socket_t *self, zmq_msg_t *frame);
/*
 * Like socket_send, with two system calls fewer. A frame that arrives meanwhile may stay unread until the next frame or
 * send.
 */
void socket_send_unhurried(reactor_socket_t *self, zmq_msg_t *frame);
/* False when memory ran out. */
bool socket_send_bytes(reactor_socket_t *self, slice_t bytes);
/* From now on, short frames may also arrive through the reply slot. The socket takes ownership of it. */
void socket_set_reply_slot(reactor_socket_t *self, reply_slot_t *reply_slot);
/* See uplink_add_watchers. */
void socket_add_watchers(reactor_socket_t *self, int change);

static inline slice_t frame_bytes(zmq_msg_t *frame)
{
    return (slice_t){zmq_msg_data(frame), zmq_msg_size(frame)};
}

typedef struct {
    uint16_t type; /* a ZMQ_EVENT_* */
    int32_t value;
} socket_event_t;

/* A monitor sends each event as two frames: the numbers, then an endpoint. This returns false for the second. */
bool frame_read_event(zmq_msg_t *frame, socket_event_t *event);

/* Move a received frame into a block, and point `bytes` at its new place. NULL without memory. */
block_t *frame_into_block(zmq_msg_t *frame, slice_t *bytes);

#endif
