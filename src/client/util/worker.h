/*
 * A thread that runs the application's callbacks. It starts when first needed. Call these with the mutex held.
 *
 * Callbacks run with the signal mask of the thread that started the worker, because their child processes inherit that
 * mask. The worker blocks signals only while it is idle, so consecutive callbacks cost two system calls in all.
 */
#ifndef CLIENT_UTIL_WORKER_H
#define CLIENT_UTIL_WORKER_H

#include "link/io/reactor.h"

typedef struct {
    pthread_t thread;
    condition_t work;
    bool is_started;
    bool is_stopping;
    bool is_in_callback;
    sigset_t callback_mask;
    bool has_callback_mask; /* the thread now has that mask */
    uint64_t callbacks;     /* how many have begun */
} worker_t;

/* Start the thread, unless it is running. */
zjms_err_t worker_start(worker_t *self, const char *name, void *(*thread_main)(void *user), void *user);
/* Wait for the thread to end, with the mutex released. Called from the thread itself, detach it instead. */
void worker_stop(worker_t *self, reactor_t *reactor);
/* Wait for `work` as reactor_wait does. Only the worker's own thread calls this. */
bool worker_wait(worker_t *self, reactor_t *reactor, reactor_socket_t *socket, int64_t deadline_ms);

static inline bool worker_is_caller(const worker_t *self)
{
    return self->is_started && pthread_equal(self->thread, pthread_self());
}

/* Release the mutex for a callback. */
static inline void worker_begin_callback(worker_t *self, reactor_t *reactor)
{
    self->is_in_callback = true;
    self->callbacks++;
    bool had_mask = self->has_callback_mask;
    self->has_callback_mask = true;
    reactor_unlock(reactor);
    if (!had_mask)
        pthread_sigmask(SIG_SETMASK, &self->callback_mask, NULL);
}

static inline void worker_end_callback(worker_t *self, reactor_t *reactor)
{
    reactor_lock(reactor);
    self->is_in_callback = false;
}

/* Run a function on a detached thread. Needs no mutex. */
zjms_err_t worker_run_detached(void *(*thread_main)(void *user), void *user);

#endif
