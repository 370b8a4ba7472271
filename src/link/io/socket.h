/*
 * A ZeroMQ socket on a reactor. It starts with no high-water mark, because credit bounds what is queued, and with no
 * linger, because replies confirm what has arrived.
 */
#ifndef LINK_IO_SOCKET_H
#define LINK_IO_SOCKET_H

#include <zmq.h>

#include "link/io/reactor.h"
#include "link/os/curve.h"
#include "link/shm/ring_input.h"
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

/*
 * Queue a frame, sharing its bytes; the caller keeps its own reference. A short one goes through the socket's ring, if
 * that has room. No handler runs inside.
 */
void socket_send(reactor_socket_t *self, zmq_msg_t *frame);
/*
 * Like socket_send, with two system calls fewer. A frame that arrives meanwhile may stay unread until the next frame or
 * send.
 */
void socket_send_unhurried(reactor_socket_t *self, zmq_msg_t *frame);
/* It never uses the ring. False when memory ran out. */
bool socket_send_bytes(reactor_socket_t *self, slice_t bytes);
/* See uplink_add_watchers. */
void socket_add_watchers(reactor_socket_t *self, int change);
/* A handler has been given so many messages that the waiting thread will be away for longer than usual. */
void socket_note_backlog(reactor_socket_t *self);

/* For a socket with one peer on this host, once each. A damaged input is reported as ZMQ_EVENT_DISCONNECTED. */
bool socket_open_ring_input(reactor_socket_t *self, const int fds[RING_FDS]);
bool socket_open_ring_output(reactor_socket_t *self, const int fds[RING_FDS]);
/* Undo those two, if the peer could not be offered the rings. */
void socket_close_rings(reactor_socket_t *self);
/* How many frames libzmq has been given, modulo 2^32. */
uint32_t socket_frames_sent(const reactor_socket_t *self);
/*
 * For a socket with many peers, whose owner keeps an input for each. It merges them with the socket's frames, and
 * closes them before the socket. NULL on failure.
 */
ring_poller_t *socket_ring_poller(reactor_socket_t *self);

/* A frame that points at bytes from a ring. It need not be closed. */
static inline zmq_msg_t *frame_of_ring(zmq_msg_t *frame, slice_t bytes)
{
    zmq_msg_init_data(frame, (void *)bytes.data, bytes.size, NULL, NULL);
    return frame;
}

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
