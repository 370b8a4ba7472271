/*
 * An uplink over tcp to one of several dispatchers. It tries their addresses in turn, and pauses after each round that
 * fails. CURVE proves the dispatcher's key; the client's own is made for this uplink, and proves nothing. uplink.h
 * declares its constructor.
 */
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "link/os/curve.h"
#include "link/os/resolver.h"
#include "link/os/tcp_probe.h"
#include "link/uplink/uplink_state.h"
#include "wire/fragment.h"

enum {
    FIRST_PAUSE_MS = 4,
    LONGEST_PAUSE_MS = 500,
    /* An address gets this long for its handshake. That is short at first, so that a dead one hides no other. */
    FIRST_ATTEMPT_MS = 1500,
    LONGEST_ATTEMPT_MS = 12000,
    /* Checking a password is slow by design, and many clients may be in line for it. */
    LOGIN_TIMEOUT_MS = 15000,
    /* A busy dispatcher or a proxy may end a handshake too, so only this many in a row point to the key. */
    REJECTIONS_TO_GIVE_UP = 8,
};

typedef struct {
    const char *url;
    resolver_t resolver;
    unsigned rejections; /* how many of its handshakes have failed in a row */
    bool is_suspect;     /* its last one failed, so a probe goes with the next */
    char trouble[160];
} server_t;

typedef struct {
    uplink_t uplink;
    const char *server_key;
    curve_key_t own_key;
    reactor_timer_t watchdog;
    int fd;
    int probe_fd;      /* or -1 */
    bool is_connected; /* by tcp, though the handshake may not be done */
    bool is_silent;
    size_t current;
    size_t failed_in_round;
    unsigned failed_rounds;
    size_t server_count;
    server_t servers[];
} network_uplink_t;

static network_uplink_t *network_of(uplink_t *uplink)
{
    return CONTAINER_OF(uplink, network_uplink_t, uplink);
}

/* The kernel knows when bytes last came, even in the middle of a frame that takes minutes. */
static int64_t silence_ms(const network_uplink_t *self)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(self->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_last_data_recv : NEVER;
}

static void watch(void *user)
{
    network_uplink_t *self = user;
    uplink_t *uplink = &self->uplink;
    int64_t limit_ms = uplink->heartbeat_timeout_ms > 0 ? uplink->heartbeat_timeout_ms : LOGIN_TIMEOUT_MS;
    int64_t silent_ms = uplink->is_up ? silence_ms(self) : NEVER;
    if (silent_ms < limit_ms) {
        reactor_start_timer(uplink->reactor, &self->watchdog, clock_boot_ms() + limit_ms - silent_ms);
        return;
    }
    self->is_silent = true;
    self->servers[self->current].rejections = 0;
    uplink_go_down(uplink, error_set(ZJMS_ENODISPATCHER, "%s",
                                     uplink->is_up        ? "the dispatcher has gone silent"
                                     : self->is_connected ? "it accepts connections, but no dispatcher answers"
                                                          : "no answer comes from that address"));
}

static void note_failed_handshake(network_uplink_t *self, server_t *server)
{
    bool is_vacant = tcp_probe_finish(&self->probe_fd);
    server->rejections = is_vacant ? 0 : server->rejections + 1;
    server->is_suspect = true;
    uplink_go_down(&self->uplink,
                   error_set(ZJMS_ENODISPATCHER, "%s",
                             is_vacant ? "it hangs up at once, as a proxy does with no dispatcher behind it"
                                       : "the handshake fails, so server_key is not the key of what listens there, or "
                                         "that is not a dispatcher's client port"));
}

static void on_event(void *uplink, unsigned event, int value)
{
    network_uplink_t *self = network_of(uplink);
    server_t *server = &self->servers[self->current];
    if (event == ZMQ_EVENT_CONNECTED) {
        self->is_connected = true;
        self->fd = value;
        inherited_uplink_set(&self->uplink.descriptor, value, (int)strtol(strrchr(server->url, ':') + 1, NULL, 10));
    } else if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        server->rejections = 0;
        server->is_suspect = false;
        tcp_probe_finish(&self->probe_fd);
        self->uplink.is_rejected = false;
        reactor_start_timer(self->uplink.reactor, &self->watchdog, clock_boot_ms() + LOGIN_TIMEOUT_MS);
        uplink_go_up(uplink);
    } else if (self->uplink.is_up) {
        uplink_go_down(uplink, error_set(ZJMS_ENODISPATCHER, "the link was closed"));
    } else if (self->is_connected) {
        note_failed_handshake(self, server);
    } else {
        server->rejections = 0;
        uplink_go_down(uplink, error_set(ZJMS_ENODISPATCHER, "nothing listens there, or it cannot be reached"));
    }
}

static zjms_err_t connect_socket(network_uplink_t *self, const char *endpoint)
{
    enum {
        EVENTS = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                 ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                 ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH
    };
    zjms_err_t err = uplink_open_socket(&self->uplink, EVENTS, on_event);
    if (err == ZJMS_OK)
        err = socket_secure(self->uplink.socket, self->server_key, &self->own_key);
    if (err != ZJMS_OK)
        return err;
    socket_set_option(self->uplink.socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
    if (self->servers[self->current].is_suspect)
        self->probe_fd = tcp_probe_start(endpoint);
    return socket_connect(self->uplink.socket, endpoint);
}

static void dial(uplink_t *uplink)
{
    network_uplink_t *self = network_of(uplink);
    server_t *server = &self->servers[self->current];
    if (!reactor_timer_is_running(&self->watchdog))
        reactor_start_timer(uplink->reactor, &self->watchdog,
                            clock_boot_ms() + MIN(FIRST_ATTEMPT_MS << MIN(self->failed_rounds, 8), LONGEST_ATTEMPT_MS));
    const numeric_endpoint_t *address = NULL;
    zjms_err_t err = endpoint_has_name(server->url) ? resolver_next(&server->resolver, server->url, &address) : ZJMS_OK;
    if (err == ZJMS_ETIMEDOUT) {
        snprintf(server->trouble, sizeof server->trouble, "%s", zjms_error_detail());
        reactor_start_timer(uplink->reactor, &uplink->redial, resolver_retry_ms(&server->resolver));
        return;
    }
    if (err == ZJMS_OK)
        err = connect_socket(self, address ? address->text : server->url);
    if (err != ZJMS_OK)
        uplink_go_down(uplink, err);
}

/* Make the uplink's trouble name each address and what is wrong with it. */
static void gather_trouble(network_uplink_t *self)
{
    uplink_t *uplink = &self->uplink;
    snprintf(self->servers[self->current].trouble, sizeof self->servers->trouble, "%.*s",
             (int)sizeof self->servers->trouble - 1, uplink->trouble.detail);
    buffer_t text = {0};
    uplink->is_rejected = true;
    for (const server_t *server = self->servers; server < self->servers + self->server_count; server++) {
        uplink->is_rejected &= server->rejections >= REJECTIONS_TO_GIVE_UP;
        if (server->trouble[0])
            buffer_printf(&text, "%s%s: %s", text.size > 0 ? "; " : "", server->url, server->trouble);
    }
    zjms_err_t err = uplink->is_rejected                      ? ZJMS_ESECURITY
                     : uplink->trouble.code == ZJMS_ERESOURCE ? ZJMS_ERESOURCE
                                                              : ZJMS_ENODISPATCHER;
    error_save(&uplink->trouble,
               error_set(err, "cannot connect to a dispatcher at %.*s", SLICE_ARGS(buffer_slice(&text))));
    buffer_free(&text);
}

static int64_t note_failure(uplink_t *uplink)
{
    network_uplink_t *self = network_of(uplink);
    /* After a mere break, the same dispatcher is the best one to try: only it can recognise a resend. */
    bool stays = uplink->heartbeat_timeout_ms > 0 && !self->is_silent;
    int64_t now_ms = clock_boot_ms();
    reactor_stop_timer(&self->watchdog);
    tcp_probe_finish(&self->probe_fd);
    self->is_connected = self->is_silent = false;
    gather_trouble(self);
    if (stays || resolver_has_more(&self->servers[self->current].resolver))
        return now_ms;
    self->current = (self->current + 1) % self->server_count;
    if (++self->failed_in_round < self->server_count)
        return now_ms;
    self->failed_in_round = 0;
    int64_t pause_ms = MIN(FIRST_PAUSE_MS << MIN(self->failed_rounds, 8), LONGEST_PAUSE_MS);
    self->failed_rounds++;
    /* The pauses differ, so that the clients of a restarted dispatcher do not all come at once. */
    return now_ms + pause_ms - clock_boot_ns() / 1000 % (pause_ms / 2);
}

static void note_accepted(uplink_t *uplink)
{
    network_uplink_t *self = network_of(uplink);
    self->failed_in_round = self->failed_rounds = 0;
    for (size_t i = 0; i < self->server_count; i++)
        self->servers[i].trouble[0] = '\0';
    reactor_start_timer(uplink->reactor, &self->watchdog, clock_boot_ms() + uplink->heartbeat_timeout_ms);
}

static void send_frame(uplink_t *self, zmq_msg_t *frame)
{
    slice_t bytes = frame_bytes(frame);
    if (bytes.size <= FRAGMENT_FRAME_MOST) {
        socket_send(self->socket, frame);
        return;
    }
    buffer_t fragment = {0};
    for (size_t offset = 0; offset < bytes.size; buffer_clear(&fragment)) {
        offset = fragment_pack(&fragment, bytes, offset);
        if (fragment.failed || !socket_send_bytes(self->socket, buffer_slice(&fragment))) {
            uplink_drop(self, error_no_memory());
            break;
        }
    }
    buffer_free(&fragment);
}

static void free_uplink(uplink_t *uplink)
{
    network_uplink_t *self = network_of(uplink);
    reactor_stop_timer(&self->watchdog);
    tcp_probe_finish(&self->probe_fd);
    for (size_t i = 0; i < self->server_count; i++)
        resolver_free(&self->servers[i].resolver);
    curve_key_wipe(&self->own_key);
    free(self);
}

zjms_err_t uplink_new_network(reactor_t *reactor, char *const *urls, const char *server_key,
                              const uplink_handlers_t *handlers, void *user, uplink_t **self_p)
{
    static const uplink_ops_t ops = {.dial = dial,
                                     .note_failure = note_failure,
                                     .note_accepted = note_accepted,
                                     .send = send_frame,
                                     .free = free_uplink};
    *self_p = NULL;
    size_t count = 0;
    while (urls[count])
        count++;
    network_uplink_t *self = calloc(1, sizeof *self + count * sizeof *self->servers);
    zjms_err_t err = self ? curve_key_new(&self->own_key) : error_no_memory();
    if (err != ZJMS_OK) {
        free(self);
        return err;
    }
    self->server_key = server_key;
    self->probe_fd = -1;
    self->server_count = count;
    for (size_t i = 0; i < count; i++)
        self->servers[i].url = urls[i];
    self->watchdog = (reactor_timer_t){.fire = watch, .user = self};
    *self_p = &self->uplink;
    uplink_start(&self->uplink, &ops, reactor, handlers, user);
    return ZJMS_OK;
}
