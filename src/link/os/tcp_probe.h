/*
 * A plain tcp connection that only listens. A ZeroMQ server speaks first, while a proxy with nothing behind it accepts
 * and hangs up. libzmq reports that in the same way as a handshake that the server refused.
 */
#ifndef LINK_OS_TCP_PROBE_H
#define LINK_OS_TCP_PROBE_H

#include <stdbool.h>

/* Start connecting to a numeric tcp://ADDRESS:PORT, without waiting. Returns the descriptor, or -1. */
int tcp_probe_start(const char *endpoint);
/* Close the probe, and set it to -1. Returns whether it had been ended by the other side before any byte came. */
bool tcp_probe_finish(int *fd_p);

#endif
