#include "client/util/worker.h"

zjms_err_t worker_start(worker_t *self, const char *name, void *(*thread_main)(void *user), void *user)
{
    if (self->is_started)
        return ZJMS_OK;
    pthread_sigmask(SIG_SETMASK, NULL, &self->callback_mask);
    self->has_callback_mask = false;
    zjms_err_t err = thread_start(name, thread_main, user, &self->thread);
    self->is_started = err == ZJMS_OK;
    return err;
}

void worker_stop(worker_t *self, reactor_t *reactor)
{
    self->is_stopping = true;
    if (!self->is_started)
        return;
    condition_signal(&self->work);
    if (worker_is_caller(self)) {
        pthread_detach(self->thread);
    } else {
        reactor_unlock(reactor);
        pthread_join(self->thread, NULL);
        reactor_lock(reactor);
    }
    self->is_started = false;
}

bool worker_wait(worker_t *self, reactor_t *reactor, reactor_socket_t *socket, int64_t deadline_ms)
{
    if (self->has_callback_mask)
        self->callback_mask = thread_block_signals();
    self->has_callback_mask = false;
    return reactor_wait(reactor, &self->work, socket, deadline_ms);
}

zjms_err_t worker_run_detached(void *(*thread_main)(void *user), void *user)
{
    return thread_start_detached("zjms-close", thread_main, user);
}
