/* An uplink to the dispatcher of a home, over its ipc socket. uplink.h declares its constructor. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "link/uplink/uplink_state.h"
#include "registry/lock.h"

enum { FIRST_PAUSE_MS = 2, LONGEST_PAUSE_MS = 100 };

typedef struct {
    uplink_t uplink;
    const home_t *home;
} local_uplink_t;

static void on_event(void *uplink, unsigned event, int value)
{
    uplink_t *self = uplink;
    if (event != ZMQ_EVENT_CONNECTED) {
        uplink_go_down(self, ZJMS_OK);
        return;
    }
    inherited_uplink_set(&self->descriptor, value, 0);
    uplink_go_up(self);
}

static zjms_err_t connect_socket(uplink_t *self, const home_t *home)
{
    if (faccessat(home->fd, HOME_DISPATCHER_SOCKET, W_OK, AT_EACCESS) != 0 && errno == EACCES)
        return error_from_errno(errno, "cannot use %s/" HOME_DISPATCHER_SOCKET, home->path);
    zjms_err_t err =
        uplink_open_socket(self, ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED, on_event);
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(home, HOME_DISPATCHER_SOCKET, endpoint);
    return err == ZJMS_OK ? socket_connect(self->socket, endpoint) : err;
}

static void dial(uplink_t *self)
{
    const home_t *home = CONTAINER_OF(self, local_uplink_t, uplink)->home;
    bool is_running = dispatcher_is_running(home);
    zjms_err_t err = is_running ? connect_socket(self, home) : ZJMS_OK;
    if (!is_running || err != ZJMS_OK)
        uplink_go_down(self, err);
}

static int64_t note_failure(uplink_t *self)
{
    return clock_boot_ms() + MIN(FIRST_PAUSE_MS << MIN(self->failures, 8), LONGEST_PAUSE_MS);
}

static void send_frame(uplink_t *self, zmq_msg_t *frame)
{
    socket_send(self->socket, frame);
}

static void free_uplink(uplink_t *self)
{
    free(CONTAINER_OF(self, local_uplink_t, uplink));
}

zjms_err_t uplink_new(reactor_t *reactor, const home_t *home, const uplink_handlers_t *handlers, void *user,
                      uplink_t **self_p)
{
    static const uplink_ops_t ops = {
        .dial = dial, .note_failure = note_failure, .send = send_frame, .free = free_uplink};
    local_uplink_t *self = malloc(sizeof *self);
    *self_p = self ? &self->uplink : NULL;
    if (!self)
        return error_no_memory();
    self->home = home;
    uplink_start(&self->uplink, &ops, reactor, handlers, user);
    return ZJMS_OK;
}
