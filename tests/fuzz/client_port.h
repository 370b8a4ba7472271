/* A whole dispatcher inside a fuzzer's process, with a client port on loopback and a user who has some rights. */
#ifndef FUZZ_CLIENT_PORT_H
#define FUZZ_CLIENT_PORT_H

#include "base/uid.h"

#define FUZZ_USER "fuzz"
#define FUZZ_PASSWORD "password"

/* It starts the dispatcher at the first call, and returns its port. */
int port_start(void);
/* A DEALER with the server's key. */
void *port_dial(void);
void port_send(void *socket, slice_t frame);
/* Send LOGIN and HELLO. The connection's secret is all zeros, so an input can hold its id. */
void port_log_in(void *socket);
/* Wait until all that was sent has been handled, or the link has been ended. Then close it. */
void port_finish(void *socket);
/* Abort if the dispatcher has stopped answering, or has made anything that the user has no right to. */
void port_check(void);

#endif
