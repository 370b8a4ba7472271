/*
 * Keeps libzmq from aborting when file descriptors run out. It aborts if an ipc listener finds none free, and spins if
 * a tcp one does. It accepts on its own thread, so no check elsewhere can be in time. The guard therefore intercepts
 * libzmq's calls of accept4. It acts only on the threads of a guarded ZeroMQ context, and leaves the program's own
 * alone.
 *
 * A connection that would use up the headroom is closed before its handshake, so nothing queued on it is lost, and its
 * peer dials again. With no descriptor free at all, it stays in the listener's backlog.
 *
 * On musl it also gives local peers a host name, as glibc does. Without one, libzmq does not say who sent a frame.
 */
#ifndef LINK_OS_ACCEPT_GUARD_H
#define LINK_OS_ACCEPT_GUARD_H

#include <stdbool.h>

/* Call it before the context's first socket. It needs no mutex. */
void accept_guard_install(void *zmq_context);
/* Have libzmq's thread call this for each connection that is turned away. Call it before any socket listens. */
void accept_guard_on_refusal(void (*on_refusal)(void));
/* Have it ask this about each other connection. Returns false if the guard could not be installed. */
bool accept_guard_on_accept(bool (*admit)(int fd));

#endif
