/*
 * A tcp relay on loopback, to run in a process of its own: killing that process resets its links, keeping it dead cuts
 * them, and stopping it makes them go silent. It needs no test around it.
 */
#ifndef SUPPORT_RELAY_H
#define SUPPORT_RELAY_H

/*
 * Pick a free port on 127.0.0.1. While the descriptor is open it is given to nobody else, though a relay or a
 * dispatcher may listen on it. -1 with errno set on failure.
 */
int port_reserve(int *port_p);
/* Pass every connection to `port` on to `target_port`. Returns, with errno set, only on failure. */
void relay_run(int port, int target_port);

#endif
