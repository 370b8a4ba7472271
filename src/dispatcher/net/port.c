/* These are plain sockets in CZMQ's context, since zsock_new aborts when descriptors run out. */
#include "dispatcher/net/port.h"

#include <czmq.h>

enum { QUEUED_FRAMES_PER_PEER = 256, LINGER_MS = 500, BACKLOG = 4096, HANDSHAKE_MS = 5000 };
enum { BIND_TRIES = 100, BIND_PAUSE_MS = 10 };

static unsigned ports_made;

int port_option(void *socket, int option)
{
    int value = 0;
    zmq_getsockopt(socket, option, &value, &(size_t){sizeof value});
    return value;
}

static bool set(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static bool set_wide(void *socket, int option, uint64_t value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static bool configure(void *socket, const port_config_t *config)
{
    bool is_tcp = config->key != NULL;
    bool is_set = set(socket, ZMQ_LINGER, is_tcp ? 0 : LINGER_MS) && set(socket, ZMQ_ROUTER_MANDATORY, 1) &&
                  set(socket, ZMQ_SNDHWM, 0) &&
                  set(socket, ZMQ_RCVHWM, config->is_client_port ? PORT_CLIENT_FRAMES : QUEUED_FRAMES_PER_PEER) &&
                  set(socket, ZMQ_BACKLOG, BACKLOG) && set_wide(socket, ZMQ_MAXMSGSIZE, config->max_frame_size) &&
                  set_wide(socket, ZMQ_AFFINITY,
                           config->is_client_port ? 4
                           : is_tcp               ? 2
                                                  : 1);
    /* The meter's deadline for logging in covers a client's handshake. */
    if (is_set && is_tcp)
        is_set = set(socket, ZMQ_HANDSHAKE_IVL, config->is_client_port ? 0 : HANDSHAKE_MS) &&
                 set(socket, ZMQ_IPV6, strchr(config->endpoint, '[') != NULL);
    /* Without reconnection, one socket is one connection, so frames queued for an old link cannot reach a new one. */
    if (is_set && config->dials)
        is_set = set(socket, ZMQ_RECONNECT_IVL, -1) &&
                 zmq_setsockopt(socket, ZMQ_CONNECT_ROUTING_ID, PORT_DIALLED_ID, strlen(PORT_DIALLED_ID)) == 0;
    return is_set;
}

/* The monitor has no high-water mark, since a full one would block the I/O thread. */
static bool watch(port_t *self, bool dials)
{
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "inproc://port-events-%u", ++ports_made);
    int events = ZMQ_EVENT_DISCONNECTED |
                 (dials ? ZMQ_EVENT_CONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_CLOSED : ZMQ_EVENT_ACCEPTED);
    return (self->monitor = zmq_socket(zsys_init(), ZMQ_PAIR)) && set(self->monitor, ZMQ_LINGER, 0) &&
           set(self->monitor, ZMQ_RCVHWM, 0) && zmq_socket_monitor(self->socket, endpoint, events) == 0 &&
           zmq_connect(self->monitor, endpoint) == 0;
}

/* After a restart within this process, the old listener may still be closing. */
static int bind_once_free(void *socket, const char *endpoint)
{
    for (int tries = 1;; tries++) {
        int result = zmq_bind(socket, endpoint);
        if (result == 0 || errno != EADDRINUSE || tries == BIND_TRIES)
            return result;
        zclock_sleep(BIND_PAUSE_MS);
    }
}

zjms_err_t port_open(port_t *self, const port_config_t *config)
{
    *self = (port_t){.socket = zmq_socket(zsys_init(), ZMQ_ROUTER)};
    if (!self->socket || !configure(self->socket, config) || !watch(self, config->dials))
        return error_from_errno(errno, "cannot make a socket for %s", config->endpoint);
    const curve_key_t *key = config->key;
    zjms_err_t err = ZJMS_OK;
    if (key)
        err = config->dials ? curve_dial(self->socket, key->public_text, key)
                            : curve_serve(self->socket, key, config->is_client_port ? NULL : key);
    if (err == ZJMS_OK && (config->dials ? zmq_connect : bind_once_free)(self->socket, config->endpoint) != 0)
        return error_from_errno(errno, "cannot %s %s", config->dials ? "dial" : "listen at", config->endpoint);
    /*
     * libzmq aborts if a routing id that it draws was chosen by a client already. A raw ROUTER draws them all. The
     * listener has copied the options by now, so its connections still speak ZMTP and CURVE.
     */
    if (err == ZJMS_OK && config->is_client_port && !set(self->socket, ZMQ_ROUTER_RAW, 1))
        return error_from_errno(errno, "cannot set up the socket for %s", config->endpoint);
    return err;
}

void port_close(port_t *self)
{
    if (self->socket) {
        zmq_socket_monitor(self->socket, NULL, 0);
        zmq_close(self->socket);
    }
    if (self->monitor)
        zmq_close(self->monitor);
    *self = (port_t){0};
}
