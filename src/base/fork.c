#include "base/fork.h"

#include <stddef.h>

/* Only a new child writes it, and a new child has one thread. */
unsigned fork_count;

/* It is held across fork, so that the same hooks run before and after. */
static pthread_mutex_t hooks_mutex = PTHREAD_MUTEX_INITIALIZER;
static fork_hook_t *hooks;

static void lock_all(void)
{
    pthread_mutex_lock(&hooks_mutex);
    for (const fork_hook_t *hook = hooks; hook; hook = hook->next)
        if (hook->mutex)
            pthread_mutex_lock(hook->mutex);
}

static void unlock_all(void)
{
    for (const fork_hook_t *hook = hooks; hook; hook = hook->next)
        if (hook->mutex)
            pthread_mutex_unlock(hook->mutex);
    pthread_mutex_unlock(&hooks_mutex);
}

static void start_child(void)
{
    fork_count++;
    for (const fork_hook_t *hook = hooks; hook; hook = hook->next)
        if (hook->in_child)
            hook->in_child();
    unlock_all();
}

static void install_handlers(void)
{
    pthread_atfork(lock_all, unlock_all, start_child);
}

static void watch_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
}

void fork_hook_add(fork_hook_t *hook)
{
    if (hook->is_added)
        return;
    watch_forks();
    pthread_mutex_lock(&hooks_mutex);
    if (!hook->is_added) {
        hook->next = hooks;
        hooks = hook;
        hook->is_added = true;
    }
    pthread_mutex_unlock(&hooks_mutex);
}

unsigned fork_epoch(void)
{
    watch_forks();
    return fork_count;
}
