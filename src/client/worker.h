/* A thread that runs the application's callbacks. It starts when first needed. All of this needs the mutex. */
#ifndef CLIENT_WORKER_H
#define CLIENT_WORKER_H

#include "link/reactor.h"

typedef struct {
    pthread_t thread;
    condition_t work;
    bool is_started;
    bool is_stopping;
    bool is_in_callback;
    uint64_t callbacks; /* how many have begun */
} worker_t;

/* Does nothing to one that is running. */
zjms_err_t worker_start(worker_t *self, const char *name, void *(*run)(void *user), void *user);
/* Wait for the thread to end, releasing the mutex meanwhile. From the thread itself, leave it to end alone. */
void worker_stop(worker_t *self, reactor_t *reactor);

static inline bool worker_is_caller(const worker_t *self)
{
    return self->is_started && pthread_equal(self->thread, pthread_self());
}

/* Release the mutex for a callback. */
static inline void worker_begin_callback(worker_t *self, reactor_t *reactor)
{
    self->is_in_callback = true;
    self->callbacks++;
    reactor_unlock(reactor);
}

static inline void worker_end_callback(worker_t *self, reactor_t *reactor)
{
    reactor_lock(reactor);
    self->is_in_callback = false;
}

/* Run something on a thread that no one waits for. Needs no mutex. */
zjms_err_t worker_run_detached(void *(*run)(void *user), void *user);

#endif
