/* Keeps a socket connected to an endpoint that has a name, moving to its next address whenever a connection fails. */
#ifndef LINK_IO_DIALLER_H
#define LINK_IO_DIALLER_H

#include "link/io/socket.h"

typedef struct dialler dialler_t;

/* It takes the socket's monitor. `endpoint` must outlive it. */
zjms_err_t dialler_new(reactor_socket_t *socket, const char *endpoint, dialler_t **self_p);
/* Close the socket before the mutex is next released. */
void dialler_destroy(dialler_t **self_p);

#endif
