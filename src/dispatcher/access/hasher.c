#include "dispatcher/access/hasher.h"

#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/thread.h"

struct hasher {
    pthread_t thread;
    int wake_fd;
    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    list_t to_make;
    list_t to_check;
    list_t done;
    bool is_ending;
};

static void run(hasher_job_t *job)
{
    slice_t password = {job->password, job->password_size};
    job->result =
        job->makes_hash ? crypto_hash_password(password, job->hash) : crypto_check_password(password, job->hash);
    explicit_bzero(job->password, sizeof job->password);
}

static void *serve(void *user)
{
    hasher_t *self = user;
    pthread_mutex_lock(&self->mutex);
    while (!self->is_ending) {
        list_t *queue = list_is_empty(&self->to_make) ? &self->to_check : &self->to_make;
        hasher_job_t *job = LIST_FRONT(queue, hasher_job_t, link);
        if (!job) {
            pthread_cond_wait(&self->has_work, &self->mutex);
            continue;
        }
        list_remove(&job->link);
        pthread_mutex_unlock(&self->mutex);
        run(job);
        pthread_mutex_lock(&self->mutex);
        list_append(&self->done, &job->link);
        eventfd_write(self->wake_fd, 1);
    }
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

zjms_err_t hasher_new(int wake_fd, hasher_t **self_p)
{
    hasher_t *self = *self_p = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (hasher_t){.wake_fd = wake_fd, .mutex = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    list_init(&self->to_make);
    list_init(&self->to_check);
    list_init(&self->done);
    zjms_err_t err = thread_start("zjms-passwords", serve, self, &self->thread);
    if (err != ZJMS_OK) {
        free(self);
        *self_p = NULL;
    }
    return err;
}

void hasher_destroy(hasher_t **self_p)
{
    hasher_t *self = *self_p;
    if (!self)
        return;
    pthread_mutex_lock(&self->mutex);
    self->is_ending = true;
    pthread_cond_signal(&self->has_work);
    pthread_mutex_unlock(&self->mutex);
    pthread_join(self->thread, NULL);
    free(self);
    *self_p = NULL;
}

void hasher_add(hasher_t *self, hasher_job_t *job, slice_t password)
{
    memcpy(job->password, password.data, password.size);
    job->password_size = password.size;
    pthread_mutex_lock(&self->mutex);
    list_append(job->makes_hash ? &self->to_make : &self->to_check, &job->link);
    pthread_cond_signal(&self->has_work);
    pthread_mutex_unlock(&self->mutex);
}

hasher_job_t *hasher_take(hasher_t *self)
{
    pthread_mutex_lock(&self->mutex);
    hasher_job_t *job = LIST_FRONT(&self->done, hasher_job_t, link);
    if (job)
        list_remove(&job->link);
    pthread_mutex_unlock(&self->mutex);
    return job;
}
