#include "client/worker.h"

zjms_err_t worker_start(worker_t *self, const char *name, void *(*run)(void *user), void *user)
{
    if (self->is_started)
        return ZJMS_OK;
    zjms_err_t err = thread_start(name, run, user, &self->thread);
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

zjms_err_t worker_run_detached(void *(*run)(void *user), void *user)
{
    pthread_t thread;
    zjms_err_t err = thread_start("zjms-close", run, user, &thread);
    if (err == ZJMS_OK)
        pthread_detach(thread);
    return err;
}
