/* The library's own threads, which take no signal that was sent to the process. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

/*
 * Block signals on the calling thread, and give the mask that it had. Those that a fault raises stay unblocked, or the
 * kernel would end the process without running its crash handler.
 */
sigset_t thread_block_signals(void);
/* Start a joinable thread with signals blocked in that way; `name` has at most 15 bytes. */
zjms_err_t thread_start(const char *name, void *(*run)(void *user), void *user, pthread_t *thread);
/* The same, for a thread that no one waits for. */
zjms_err_t thread_start_detached(const char *name, void *(*run)(void *user), void *user);

#endif
