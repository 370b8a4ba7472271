#include "link/uplink/uplink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "link/io/socket.h"
#include "link/os/inherited.h"
#include "registry/lock.h"

enum {
    FIRST_PAUSE_MS = 2,
    LONGEST_PAUSE_MS = 100,
    /* libzmq must not dial again by itself, but turning that off would also discard replies that have arrived. */
    NO_RECONNECT_MS = 1 << 29,
};

struct uplink {
    reactor_t *reactor;
    const home_t *home;
    uplink_handlers_t handlers;
    void *user;
    reactor_socket_t *socket;
    bool is_up;
    inherited_uplink_t descriptor;
    int watchers;
    frame_writer_t writer;
    reactor_timer_t redial;
    int64_t pause_ms;
    failure_t trouble;
};

static void dial_later(uplink_t *self)
{
    socket_close(&self->socket);
    reactor_start_timer(self->reactor, &self->redial, clock_boot_ms() + self->pause_ms);
    self->pause_ms = MIN(2 * self->pause_ms, LONGEST_PAUSE_MS);
}

static void go_down(uplink_t *self)
{
    bool was_up = self->is_up;
    self->is_up = false;
    frame_writer_discard(&self->writer);
    dial_later(self);
    if (was_up)
        self->handlers.on_down(self->user);
}

static void on_frame(void *uplink, zmq_msg_t *frame)
{
    uplink_t *self = uplink;
    slice_t bytes;
    block_t *block = frame_into_block(frame, &bytes);
    if (!block) {
        /* A frame is lost for lack of memory, and reconnecting is the only safe way to recover. */
        go_down(self);
        return;
    }
    self->pause_ms = FIRST_PAUSE_MS;
    self->handlers.on_frame(self->user, bytes, block);
    block_release(block);
}

static void on_event(void *uplink, unsigned event, int value)
{
    uplink_t *self = uplink;
    if (event != ZMQ_EVENT_CONNECTED) {
        go_down(self);
        return;
    }
    frame_writer_discard(&self->writer);
    inherited_uplink_set(&self->descriptor, value);
    self->is_up = true;
    self->handlers.on_up(self->user);
}

static zjms_err_t connect_socket(uplink_t *self)
{
    if (faccessat(self->home->fd, HOME_DISPATCHER_SOCKET, W_OK, AT_EACCESS) != 0 && errno == EACCES)
        return error_from_errno(errno, "cannot use %s/" HOME_DISPATCHER_SOCKET, self->home->path);
    zjms_err_t err = socket_open(self->reactor, ZMQ_DEALER, on_frame, self, &self->socket);
    if (err != ZJMS_OK)
        return err;
    socket_set_option(self->socket, ZMQ_RECONNECT_IVL, NO_RECONNECT_MS);
    socket_add_watchers(self->socket, self->watchers);
    err = socket_monitor(self->socket, ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED,
                         on_event, self);
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(self->home, HOME_DISPATCHER_SOCKET, endpoint);
    return err == ZJMS_OK ? socket_connect(self->socket, endpoint) : err;
}

static void dial(void *uplink)
{
    uplink_t *self = uplink;
    bool is_running = dispatcher_is_running(self->home);
    zjms_err_t err = is_running ? connect_socket(self) : ZJMS_OK;
    error_save(&self->trouble, err);
    if (!is_running || err != ZJMS_OK)
        dial_later(self);
}

static void send_frame(void *uplink, zmq_msg_t *frame)
{
    uplink_t *self = uplink;
    if (self->is_up)
        socket_send(self->socket, frame);
}

zjms_err_t uplink_new(reactor_t *reactor, const home_t *home, const uplink_handlers_t *handlers, void *user,
                      uplink_t **self_p)
{
    uplink_t *self = *self_p = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (uplink_t){.reactor = reactor,
                       .home = home,
                       .handlers = *handlers,
                       .user = user,
                       .redial = {.fire = dial, .user = self},
                       .pause_ms = FIRST_PAUSE_MS};
    frame_writer_init(&self->writer, reactor, send_frame, self);
    dial(self);
    return ZJMS_OK;
}

void uplink_destroy(uplink_t **self_p)
{
    uplink_t *self = *self_p;
    if (!self)
        return;
    inherited_uplink_clear(&self->descriptor);
    reactor_stop_timer(&self->redial);
    frame_writer_discard(&self->writer);
    socket_close(&self->socket);
    free(self);
    *self_p = NULL;
}

zjms_err_t uplink_trouble(const uplink_t *self)
{
    return self->trouble.code == ZJMS_OK ? ZJMS_OK : error_restore(&self->trouble);
}

frame_writer_t *uplink_writer(uplink_t *self)
{
    return &self->writer;
}

void uplink_open_reply_slot(uplink_t *self, uint64_t number)
{
    /* This thread may be reading on behalf of another, so keep its own error detail. */
    failure_t own;
    error_save(&own, ZJMS_EIO);
    reply_slot_t *reply_slot;
    if (reply_slot_open(self->home, number, &reply_slot) == ZJMS_OK)
        socket_set_reply_slot(self->socket, reply_slot);
    error_restore(&own);
}

reactor_socket_t *uplink_socket(uplink_t *self)
{
    return self->socket;
}

void uplink_add_watchers(uplink_t *self, int change)
{
    self->watchers += change;
    if (self->socket)
        socket_add_watchers(self->socket, change);
}
