/*
 * A connection's event loop: its one mutex, its service thread, and the sockets and timers that the thread serves.
 *
 * A thread that waits for a socket reads it itself. When no thread has waited for a few milliseconds, the service
 * thread takes the socket back. Either way handlers and timers run with the mutex held, so they must not block or call
 * the application.
 *
 * Every function in src/link needs the mutex held, unless it says otherwise.
 */
#ifndef LINK_IO_REACTOR_H
#define LINK_IO_REACTOR_H

#include <pthread.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/list.h"
#include "base/thread.h"

typedef struct reactor reactor_t;
typedef struct reactor_socket reactor_socket_t;

/* These four need no mutex. Destroy everything that uses a reactor before it, and never from a handler or timer. */
zjms_err_t reactor_new(reactor_t **self_p);
/*
 * A forked child must not lock a reactor, nor use or destroy anything made on it. In a child, this only clears the
 * pointer.
 */
void reactor_destroy(reactor_t **self_p);
void reactor_lock(reactor_t *self);
void reactor_unlock(reactor_t *self);

/*
 * A reactor with no service thread, for a caller with a loop of its own. That calls reactor_poll when reactor_fd
 * becomes readable, and again as long as it returns true. It needs the mutex only around a wait.
 */
zjms_err_t reactor_new_polled(reactor_t **self_p);
int reactor_fd(const reactor_t *self);
bool reactor_poll(reactor_t *self);

/* A condition variable; it starts as all zeros. It must outlive the waits on it. */
typedef struct {
    struct reactor_waiter *first;
} condition_t;

/*
 * Send what is batched, release the mutex, and return with it held once `condition` is signalled or the boot clock
 * reaches `deadline_ms` (or NEVER). It may return sooner, so loop. False when the deadline has passed.
 * Meanwhile read `socket`, which may be NULL, or be closed during the wait. With a deadline in the past it reads once.
 */
bool reactor_wait(reactor_t *self, condition_t *condition, reactor_socket_t *socket, int64_t deadline_ms);
/* Wake all its waiters. It costs one load when there are none. */
void condition_signal(condition_t *self);

/* Zero it, then set `fire` and `user`. It fires once for each start, on the service thread. */
typedef struct {
    void (*fire)(void *user);
    void *user;
    int64_t due_ns;
    list_t link;
} reactor_timer_t;

/* `due_ns` is on the boot clock. A timer that is already running is rescheduled. */
void reactor_start_timer_ns(reactor_t *self, reactor_timer_t *timer, int64_t due_ns);
/* Like reactor_start_timer_ns, in milliseconds. NEVER stops the timer. */
void reactor_start_timer(reactor_t *self, reactor_timer_t *timer, int64_t due_ms);
/* Like reactor_start_timer, but it leaves a timer that is already due sooner. */
void reactor_hasten_timer(reactor_t *self, reactor_timer_t *timer, int64_t due_ms);

static inline void reactor_stop_timer(reactor_timer_t *timer)
{
    list_remove(&timer->link);
}

static inline bool reactor_timer_is_running(const reactor_timer_t *timer)
{
    return list_is_linked(&timer->link);
}

/* Read what has arrived, without releasing the mutex. Accepts NULL. */
void reactor_read(reactor_socket_t *socket);

#endif
