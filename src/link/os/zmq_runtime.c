#include "link/os/zmq_runtime.h"

#include <errno.h>
#include <zmq.h>

#include "base/numbers.h"
#include "base/thread.h"
#include "link/os/accept_guard.h"
#include "link/os/curve.h"
#include "link/os/headroom.h"

enum { FEWEST_SOCKETS = 1023, MOST_SOCKETS = 16384 };

static pthread_mutex_t context_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *context;
static size_t context_users;
static zap_t *zap;

static void end_context(void)
{
    while (zmq_ctx_term(context) != 0 && errno == EINTR)
        continue;
    zap_stop(&zap);
    context = NULL;
}

static zjms_err_t start_context(void)
{
    context = zmq_ctx_new();
    if (!context)
        return error_from_errno(errno, "cannot start ZeroMQ");
    int limit = descriptor_limit();
    zmq_ctx_set(context, ZMQ_MAX_SOCKETS, MAX(FEWEST_SOCKETS, MIN(limit, MOST_SOCKETS)));
    zmq_ctx_set(context, ZMQ_BLOCKY, 0);
    accept_guard_install(context);
    /* The first socket starts libzmq's threads, which inherit this mask. */
    sigset_t before = thread_block_signals();
    void *first = zmq_socket(context, ZMQ_PAIR);
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!first) {
        end_context();
        return error_from_errno(cause, "cannot start ZeroMQ");
    }
    zmq_close(first);
    return ZJMS_OK;
}

/* The parent's context has no threads here, and cannot even be closed. */
static void abandon_in_child(void)
{
    pthread_mutex_init(&context_mutex, NULL);
    context = NULL;
    context_users = 0;
    zap = NULL;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, abandon_in_child);
}

zjms_err_t zmq_runtime_acquire(void **context_p)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&context_mutex);
    zjms_err_t err = context ? ZJMS_OK : start_context();
    if (err == ZJMS_OK)
        context_users++;
    *context_p = context;
    pthread_mutex_unlock(&context_mutex);
    return err;
}

zjms_err_t zmq_runtime_check_keys(void)
{
    pthread_mutex_lock(&context_mutex);
    zjms_err_t err = zap ? ZJMS_OK : zap_start(context, &zap);
    pthread_mutex_unlock(&context_mutex);
    return err;
}

void zmq_runtime_release(void)
{
    pthread_mutex_lock(&context_mutex);
    if (--context_users == 0)
        end_context();
    pthread_mutex_unlock(&context_mutex);
}
