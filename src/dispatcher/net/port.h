/* A ROUTER socket as the dispatcher sets it up, and the monitor that reports its connections. */
#ifndef DISPATCHER_NET_PORT_H
#define DISPATCHER_NET_PORT_H

#include "link/os/curve.h"

/* The routing id of a dialling port's only peer. */
#define PORT_DIALLED_ID "dialled"

enum {
    /*
     * Each socket stays on one I/O thread, so its events are in order. tcp has its own, so encryption does not delay
     * local clients. So has the client port, which meter.h relies on.
     */
    PORT_THREADS = 3,
    /* How many frames libzmq may hold for one network client. */
    PORT_CLIENT_FRAMES = 16,
    /* What a frame may add to the largest message: its properties, and small messages batched before it. */
    PORT_FRAME_ALLOWANCE = 4 * 1024 * 1024,
};

typedef struct {
    const char *endpoint;
    uint64_t max_frame_size;
    const curve_key_t *key; /* the cluster's key, or the client port's own; NULL for ipc */
    bool dials;             /* it connects once, instead of listening */
    bool is_client_port;    /* it admits any key, and is metered */
} port_config_t;

typedef struct {
    void *socket;
    void *monitor;
} port_t;

/* Call port_close even after a failure. */
zjms_err_t port_open(port_t *self, const port_config_t *config);
void port_close(port_t *self);
int port_option(void *socket, int option);

#endif
