/*
 * libzmq aborts the process when an ipc listener finds no descriptor free, and spins when a tcp one does. It accepts on
 * its own thread and cannot be handed a connection, so no check made elsewhere can be in time. The guard therefore
 * stands between libzmq and accept4. It acts only on the threads of a guarded context, and leaves the program's own
 * calls and contexts alone.
 *
 * A connection that would leave no headroom is closed before its handshake, so nothing that was queued on it is lost,
 * and its peer dials again. With no descriptor free at all, it stays in the listener's backlog.
 *
 * On musl it also gives local peers the name that glibc does, without which libzmq does not say whose a frame is.
 */
#ifndef LINK_OS_ACCEPT_GUARD_H
#define LINK_OS_ACCEPT_GUARD_H

/* Call it before the context's first socket. It needs no mutex. */
void accept_guard_install(void *zmq_context);
/* Have libzmq's thread call this for each connection that is turned away. Call it before any socket listens. */
void accept_guard_on_refusal(void (*on_refusal)(void));

#endif
