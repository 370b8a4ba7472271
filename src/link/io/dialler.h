/* Keeps a socket connected to a host name, and tries the name's next address whenever a connection fails. */
#ifndef LINK_IO_DIALLER_H
#define LINK_IO_DIALLER_H

#include "link/io/socket.h"

typedef struct dialler dialler_t;

/* The dialler uses the socket's monitor, so nothing else may. `endpoint` must outlive it. */
zjms_err_t dialler_new(reactor_socket_t *socket, const char *endpoint, dialler_t **self_p);
/* The caller must then close the socket before it releases the mutex. */
void dialler_destroy(dialler_t **self_p);

#endif
