#include "link/io/reactor_state.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/uid.h"
#include "link/os/headroom.h"

enum {
    /* After this many frames the mutex is released, so that a flood on one socket starves nothing else. */
    FRAMES_AT_ONCE = 256,
    /* libzmq reads smaller frames into a shared buffer. They are copied, since keeping one would pin all of it. */
    SHARED_BUFFER_SIZE = 8192,
};

_Static_assert((int)RING_FRAME_MOST <= (int)SHARED_BUFFER_SIZE, "a frame from a ring must be copied too");

static void note_unread(reactor_socket_t *self)
{
    self->has_unread = true;
    if (self->reader) {
        waiter_wake(self->reader);
    } else if (self->is_served && !list_is_linked(&self->unread)) {
        list_append(&self->reactor->unread, &self->unread);
        reactor_wake_service(self->reactor);
    }
}

static void check_for_input(reactor_socket_t *self)
{
    int events = 0;
    size_t size = sizeof events;
    self->is_unasked = false;
    if (!self->is_being_read && (zmq_getsockopt(self->zmq, ZMQ_EVENTS, &events, &size) != 0 || (events & ZMQ_POLLIN)))
        note_unread(self);
}

/* The caller holds the socket. */
static void read_frames(reactor_socket_t *self, size_t most)
{
    if (self->is_being_read)
        return;
    self->is_being_read = true;
    self->has_unread = self->is_unasked = false;
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    for (size_t count = 0; !self->is_closed; count++) {
        if (count == most) {
            note_unread(self);
            break;
        }
        int cause = zmq_msg_recv(&frame, self->zmq, ZMQ_DONTWAIT) < 0 ? errno : 0;
        if (cause == EINTR)
            continue;
        if (cause != 0)
            break;
        ring_input_read(self->ring_input);
        if (self->is_closed)
            break;
        frame_keeper_offer(&self->reactor->received_frames, &frame);
        self->on_frame(self->user, &frame);
        self->frames_read++;
        ring_input_count_socket_frame(self->ring_input);
    }
    zmq_msg_close(&frame);
    self->is_being_read = false;
}

void socket_handle_events(reactor_socket_t *self, const ring_events_t *events)
{
    if (ring_poller_handle(self->poller, events) || self->has_unread || self->is_unasked)
        read_frames(self, FRAMES_AT_ONCE);
}

void reactor_read(reactor_socket_t *socket)
{
    if (!socket || socket->is_being_read)
        return;
    socket->holds++;
    if (socket->poller) {
        ring_events_t events;
        ring_poller_wait(socket->poller, 0, &events);
        socket_handle_events(socket, &events);
    } else {
        read_frames(socket, FRAMES_AT_ONCE);
    }
    socket_release(socket);
}

/*
 * This avoids libc's wrapper, because ThreadSanitizer misses libzmq's close of the descriptor and reports a false race.
 */
static bool update_epoll(reactor_socket_t *self, int operation, int fd)
{
    struct epoll_event event = {.events = self->is_served ? EPOLLIN : 0, .data.ptr = self};
    return syscall(SYS_epoll_ctl, self->reactor->epoll_fd, operation, fd, &event) == 0;
}

bool socket_replace_fd(reactor_socket_t *self, int fd)
{
    if (!update_epoll(self, EPOLL_CTL_ADD, fd))
        return false;
    update_epoll(self, EPOLL_CTL_DEL, self->fd);
    self->fd = fd;
    return true;
}

void socket_set_served(reactor_socket_t *self, bool served)
{
    list_remove(&self->leased);
    if (self->is_served == served || self->is_closed)
        return;
    self->is_served = served;
    update_epoll(self, EPOLL_CTL_MOD, self->fd);
    list_remove(&self->unread);
    if (served && self->has_unread)
        note_unread(self);
}

void socket_add_watchers(reactor_socket_t *self, int change)
{
    self->watchers += change;
    if (self->watchers > 0 && !self->reader)
        socket_set_served(self, true);
}

void socket_set_option(reactor_socket_t *self, int option, int value)
{
    zmq_setsockopt(self->zmq, option, &value, sizeof value);
}

zjms_err_t socket_secure(reactor_socket_t *self, const char *server_key, const curve_key_t *own_key)
{
    return curve_dial(self->zmq, server_key, own_key);
}

zjms_err_t socket_open(reactor_t *reactor, int type, socket_frame_fn *on_frame, void *user, reactor_socket_t **self_p)
{
    *self_p = NULL;
    zjms_err_t err = headroom_check();
    if (err != ZJMS_OK)
        return err;
    reactor_socket_t *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (reactor_socket_t){
        .reactor = reactor, .on_frame = on_frame, .user = user, .poller_wake_fd = -1, .is_served = true};
    list_init(&self->followers);
    self->zmq = zmq_socket(reactor->zmq_context, type);
    size_t size = sizeof self->fd;
    if (!self->zmq || zmq_getsockopt(self->zmq, ZMQ_FD, &self->fd, &size) != 0 ||
        !update_epoll(self, EPOLL_CTL_ADD, self->fd)) {
        err = error_from_errno(errno, "cannot make a socket");
        if (self->zmq)
            zmq_close(self->zmq);
        free(self);
        return err;
    }
    socket_set_option(self, ZMQ_SNDHWM, 0);
    socket_set_option(self, ZMQ_RCVHWM, 0);
    socket_set_option(self, ZMQ_LINGER, 0);
    /* There is no handshake timeout, so a peer that is stopped in a debugger can still connect when it resumes. */
    socket_set_option(self, ZMQ_HANDSHAKE_IVL, 0);
    *self_p = self;
    return ZJMS_OK;
}

void socket_release(reactor_socket_t *self)
{
    if (--self->holds > 0 || !self->is_closed)
        return;
    socket_free_rings(self);
    zmq_close(self->zmq);
    free(self);
}

static void retire(reactor_socket_t *self)
{
    update_epoll(self, EPOLL_CTL_DEL, self->fd);
    self->reactor->closings++;
    self->is_closed = true;
    self->is_served = false;
    socket_close_rings(self);
    list_remove(&self->unread);
    list_remove(&self->leased);
    socket_wake_waiters(self);
    self->holds++;
    socket_release(self);
}

void socket_close(reactor_socket_t **self_p)
{
    reactor_socket_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    if (self->monitor) {
        /* Stop the monitor first, because libzmq's thread would block for ever on an event that nobody can receive. */
        zmq_socket_monitor(self->zmq, NULL, 0);
        retire(self->monitor);
    }
    retire(self);
}

bool frame_read_event(zmq_msg_t *frame, socket_event_t *event)
{
    slice_t bytes = frame_bytes(frame);
    if (!zmq_msg_more(frame) || bytes.size != sizeof event->type + sizeof event->value)
        return false;
    memcpy(&event->type, bytes.data, sizeof event->type);
    memcpy(&event->value, bytes.data + sizeof event->type, sizeof event->value);
    return true;
}

static void on_monitor_frame(void *socket, zmq_msg_t *frame)
{
    reactor_socket_t *self = socket;
    socket_event_t event;
    if (!frame_read_event(frame, &event))
        return;
    self->holds++;
    read_frames(self, SIZE_MAX);
    ring_input_read(self->ring_input);
    if (!self->is_closed)
        self->on_event(self->event_user, event.type, event.value);
    socket_release(self);
}

zjms_err_t socket_monitor(reactor_socket_t *self, int events, socket_event_fn *on_event, void *user)
{
    uid128_t uid;
    zjms_err_t err = uid_random(&uid);
    if (err == ZJMS_OK)
        err = socket_open(self->reactor, ZMQ_PAIR, on_monitor_frame, self, &self->monitor);
    if (err != ZJMS_OK)
        return err;
    char endpoint[sizeof "inproc://" + UID_TEXT_SIZE];
    snprintf(endpoint, sizeof endpoint, "inproc://%s", uid_text(uid).text);
    self->on_event = on_event;
    self->event_user = user;
    if (zmq_socket_monitor(self->zmq, endpoint, events) != 0)
        return error_from_errno(errno, "cannot monitor a socket");
    return socket_connect(self->monitor, endpoint);
}

static zjms_err_t attach(reactor_socket_t *self, int (*call)(void *socket, const char *endpoint), const char *verb,
                         const char *endpoint)
{
    while (call(self->zmq, endpoint) != 0)
        if (errno != EINTR)
            return error_from_errno(errno, "cannot %s %s", verb, endpoint);
    check_for_input(self);
    return ZJMS_OK;
}

zjms_err_t socket_bind(reactor_socket_t *self, const char *endpoint)
{
    return attach(self, zmq_bind, "listen at", endpoint);
}

zjms_err_t socket_connect(reactor_socket_t *self, const char *endpoint)
{
    return attach(self, zmq_connect, "connect to", endpoint);
}

void socket_disconnect(reactor_socket_t *self, const char *endpoint)
{
    attach(self, zmq_disconnect, "disconnect from", endpoint);
}

static void send_and_close(reactor_socket_t *self, zmq_msg_t *frame)
{
    self->frames_sent++;
    self->is_unasked = true;
    while (zmq_msg_send(frame, self->zmq, ZMQ_DONTWAIT) < 0 && errno == EINTR)
        continue;
    zmq_msg_close(frame);
}

void socket_send_unhurried(reactor_socket_t *self, zmq_msg_t *frame)
{
    self->reactor->sent_by_ring = ring_output_send(self->ring_output, frame_bytes(frame), self->frames_sent);
    if (self->reactor->sent_by_ring)
        return;
    zmq_msg_t shared;
    zmq_msg_init(&shared);
    zmq_msg_copy(&shared, frame);
    send_and_close(self, &shared);
}

void socket_send(reactor_socket_t *self, zmq_msg_t *frame)
{
    socket_send_unhurried(self, frame);
    if (self->is_unasked)
        check_for_input(self);
}

bool socket_send_bytes(reactor_socket_t *self, slice_t bytes)
{
    zmq_msg_t frame;
    if (zmq_msg_init_size(&frame, bytes.size) != 0)
        return false;
    memcpy(zmq_msg_data(&frame), bytes.data, bytes.size);
    send_and_close(self, &frame);
    check_for_input(self);
    return true;
}

typedef struct {
    block_t block;
    zmq_msg_t frame;
} frame_block_t;

static void destroy_frame_block(block_t *block)
{
    frame_block_t *self = CONTAINER_OF(block, frame_block_t, block);
    zmq_msg_close(&self->frame);
    free(self);
}

block_t *frame_into_block(zmq_msg_t *frame, slice_t *bytes)
{
    if (zmq_msg_size(frame) <= SHARED_BUFFER_SIZE)
        return block_new_copy(frame_bytes(frame), bytes);
    frame_block_t *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    block_init(&self->block, destroy_frame_block);
    zmq_msg_init(&self->frame);
    zmq_msg_move(&self->frame, frame);
    *bytes = frame_bytes(&self->frame);
    return &self->block;
}
