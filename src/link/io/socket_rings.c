/*
 * Gives a socket its rings. From its first input on, the socket is waited for through the rings' epoll set, which also
 * watches libzmq's descriptor. socket.h declares these.
 */
#include "link/io/reactor_state.h"

#include <sys/eventfd.h>

#include "link/shm/offer.h"

static void close_poller(reactor_socket_t *self)
{
    ring_poller_destroy(&self->poller);
    offer_close_fds(&self->poller_wake_fd, 1);
    self->poller_wake_fd = -1;
}

ring_poller_t *socket_ring_poller(reactor_socket_t *self)
{
    if (self->poller || !offer_is_affordable())
        return self->poller;
    self->poller = ring_poller_new();
    self->poller_wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    /* The wake-up is level-triggered, or another thread's poll could take it before the reader has seen it. */
    if (self->poller && ring_poller_watch(self->poller, self->fd, EPOLLIN) &&
        ring_poller_watch(self->poller, self->poller_wake_fd, EPOLLIN) &&
        socket_replace_fd(self, ring_poller_fd(self->poller)))
        socket_wake_waiters(self);
    else
        close_poller(self);
    return self->poller;
}

static void on_ring_frame(void *socket, slice_t bytes)
{
    reactor_socket_t *self = socket;
    zmq_msg_t frame;
    if (bytes.data)
        self->on_frame(self->user, frame_of_ring(&frame, bytes));
    else
        self->on_event(self->event_user, ZMQ_EVENT_DISCONNECTED, -1);
}

bool socket_open_ring_input(reactor_socket_t *self, const int fds[RING_FDS])
{
    self->ring_input = ring_input_open(socket_ring_poller(self), fds, self->frames_read, on_ring_frame, self);
    return self->ring_input != NULL;
}

bool socket_open_ring_output(reactor_socket_t *self, const int fds[RING_FDS])
{
    self->ring_output = ring_output_open(fds);
    return self->ring_output != NULL;
}

uint32_t socket_frames_sent(const reactor_socket_t *self)
{
    return self->frames_sent;
}

void socket_close_rings(reactor_socket_t *self)
{
    ring_input_close(&self->ring_input);
    ring_output_close(&self->ring_output);
}

void socket_free_rings(reactor_socket_t *self)
{
    socket_close_rings(self);
    close_poller(self);
}
