#include "link/os/zmq_runtime.h"

#include <errno.h>
#include <zmq.h>

#include "base/fork.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "link/os/accept_guard.h"
#include "link/os/curve.h"
#include "link/os/headroom.h"

enum { FEWEST_SOCKETS = 1023, MOST_SOCKETS = 16384 };

static pthread_mutex_t context_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *zmq_context;
static size_t context_users;
static zap_t *zap;

static void end_context(void)
{
    while (zmq_ctx_term(zmq_context) != 0 && errno == EINTR)
        continue;
    zap_stop(&zap);
    zmq_context = NULL;
}

static zjms_err_t start_context(void)
{
    zmq_context = zmq_ctx_new();
    if (!zmq_context)
        return error_from_errno(errno, "cannot start ZeroMQ");
    int limit = descriptor_limit();
    zmq_ctx_set(zmq_context, ZMQ_MAX_SOCKETS, MAX(FEWEST_SOCKETS, MIN(limit, MOST_SOCKETS)));
    zmq_ctx_set(zmq_context, ZMQ_BLOCKY, 0);
    accept_guard_install(zmq_context);
    /* The first socket starts libzmq's threads, which inherit this mask. */
    sigset_t before = thread_block_signals();
    void *first = zmq_socket(zmq_context, ZMQ_PAIR);
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!first) {
        end_context();
        return error_from_errno(cause, "cannot start ZeroMQ");
    }
    zmq_close(first);
    return ZJMS_OK;
}

/* A child has none of the threads of its parent's context, so it cannot use or even close it. */
static void abandon_in_child(void)
{
    pthread_mutex_init(&context_mutex, NULL);
    zmq_context = NULL;
    context_users = 0;
    zap = NULL;
}

static fork_hook_t fork_hook = {.in_child = abandon_in_child};

zjms_err_t zmq_runtime_acquire(void **zmq_context_p)
{
    fork_hook_add(&fork_hook);
    pthread_mutex_lock(&context_mutex);
    zjms_err_t err = zmq_context ? ZJMS_OK : start_context();
    if (err == ZJMS_OK)
        context_users++;
    *zmq_context_p = zmq_context;
    pthread_mutex_unlock(&context_mutex);
    return err;
}

zjms_err_t zmq_runtime_check_keys(void)
{
    pthread_mutex_lock(&context_mutex);
    zjms_err_t err = zap ? ZJMS_OK : zap_start(zmq_context, &zap);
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
