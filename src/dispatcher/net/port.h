/* A ROUTER socket as the dispatcher sets it up, and the monitor that reports its connections. */
#ifndef DISPATCHER_NET_PORT_H
#define DISPATCHER_NET_PORT_H

#include "link/os/curve.h"

/* The routing id of the one peer of a port that dials. */
#define PORT_DIALLED_ID "dialled"

enum {
    /* Each socket keeps to one I/O thread, which orders its events. Encryption stays off that of local clients. */
    PORT_THREADS = 2,
    /* A frame may hold the largest message with its properties, behind a batch of small ones. */
    PORT_FRAME_ALLOWANCE = 4 * 1024 * 1024,
};

typedef struct {
    const char *endpoint;
    uint64_t max_frame_size;
    const curve_key_t *key; /* the group's for tcp, and NULL for ipc */
    bool dials;             /* it connects, once only, rather than listen */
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
