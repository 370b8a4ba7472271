#include "base/thread.h"

#include "base/numbers.h"

/* musl gives a thread 128 KiB, which is too little for the application's callbacks. */
enum { SMALLEST_STACK_SIZE = 2 << 20 };

sigset_t thread_block_signals(void)
{
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    return before;
}

zjms_err_t thread_start(const char *name, void *(*run)(void *user), void *user, pthread_t *thread)
{
    pthread_attr_t attributes;
    size_t stack_size = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack_size);
    if (stack_size < SMALLEST_STACK_SIZE)
        pthread_attr_setstacksize(&attributes, SMALLEST_STACK_SIZE);
    sigset_t before = thread_block_signals();
    int cause = pthread_create(thread, &attributes, run, user);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (cause != 0)
        return error_from_errno(cause, "cannot start a thread");
    pthread_setname_np(*thread, name);
    return ZJMS_OK;
}

zjms_err_t thread_start_detached(const char *name, void *(*run)(void *user), void *user)
{
    pthread_t thread;
    zjms_err_t err = thread_start(name, run, user, &thread);
    if (err == ZJMS_OK)
        pthread_detach(thread);
    return err;
}
