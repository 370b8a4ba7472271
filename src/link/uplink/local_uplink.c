/* An uplink to the dispatcher of a home, over its ipc socket. uplink.h declares its constructor. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "link/shm/offer.h"
#include "link/uplink/uplink_state.h"
#include "registry/lock.h"
#include "wire/command.h"

enum { FIRST_PAUSE_MS = 2, LONGEST_PAUSE_MS = 100 };

typedef struct {
    uplink_t uplink;
    const home_t *home;
    const uid128_t *ring_owner;
    unsigned frames; /* sent or received on this link, until it offers rings */
} local_uplink_t;

static void on_event(void *uplink, unsigned event, int value)
{
    uplink_t *self = uplink;
    if (event != ZMQ_EVENT_CONNECTED) {
        uplink_go_down(self, ZJMS_OK);
        return;
    }
    CONTAINER_OF(self, local_uplink_t, uplink)->frames = 0;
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

/* The pauses grow slowly, so that a dispatcher that is just starting is found soon after it listens. */
static int64_t note_failure(uplink_t *self)
{
    int64_t failures = MIN(self->failures, LONGEST_PAUSE_MS);
    return clock_boot_ms() + MIN(FIRST_PAUSE_MS + failures * failures / 8, LONGEST_PAUSE_MS);
}

static void offer_rings(local_uplink_t *self)
{
    reactor_socket_t *socket = self->uplink.socket;
    offer_token_t token = offer_token_new(*self->ring_owner);
    buffer_t command = {0};
    command_pack(&command, VERB_RINGS, 0, 2);
    pack_uid(&command, token.connection);
    pack_uint(&command, token.number);
    int fds[2 * RING_FDS];
    ring_fds_create(fds);
    ring_fds_create(fds + RING_FDS);
    if (command.failed || !socket_open_ring_output(socket, fds) || !socket_open_ring_input(socket, fds + RING_FDS) ||
        !offer_send(self->home, HOME_DISPATCHER_OFFERS, token, fds, COUNT_OF(fds)) ||
        !socket_send_bytes(socket, buffer_slice(&command)))
        socket_close_rings(socket);
    else
        self->frames = RING_OFFERED;
    offer_close_fds(fds, COUNT_OF(fds));
    buffer_free(&command);
}

static void count_frame(uplink_t *uplink)
{
    local_uplink_t *self = CONTAINER_OF(uplink, local_uplink_t, uplink);
    if (self->ring_owner && uplink->is_up && ring_offer_is_due(&self->frames))
        offer_rings(self);
}

static void send_frame(uplink_t *self, zmq_msg_t *frame)
{
    socket_send(self->socket, frame);
    count_frame(self);
}

static void free_uplink(uplink_t *self)
{
    free(CONTAINER_OF(self, local_uplink_t, uplink));
}

zjms_err_t uplink_new(reactor_t *reactor, const home_t *home, const uid128_t *ring_owner,
                      const uplink_handlers_t *handlers, void *user, uplink_t **self_p)
{
    static const uplink_ops_t ops = {
        .dial = dial, .note_failure = note_failure, .note_frame = count_frame, .send = send_frame, .free = free_uplink};
    local_uplink_t *self = malloc(sizeof *self);
    *self_p = self ? &self->uplink : NULL;
    if (!self)
        return error_no_memory();
    *self = (local_uplink_t){.home = home, .ring_owner = ring_owner};
    uplink_start(&self->uplink, &ops, reactor, handlers, user);
    return ZJMS_OK;
}
