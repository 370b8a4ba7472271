/* The library's one set of pthread_atfork handlers. It counts forks, and runs the hooks that other modules add. */
#ifndef BASE_FORK_H
#define BASE_FORK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Declare it static, and set either or both of the first two fields. */
typedef struct fork_hook {
    /*
     * This mutex is held across fork, so that the child gets consistent data and an unlocked mutex. Code that holds
     * it must not take another hook's mutex, or add a hook.
     */
    pthread_mutex_t *mutex;
    /* This runs in the child before the mutex is released. It must not lock or allocate. */
    void (*in_child)(void);

    atomic_bool is_added;
    struct fork_hook *next;
} fork_hook_t;

/* Run the hook at every later fork. Adding it again costs one load and changes nothing. */
void fork_hook_add(fork_hook_t *hook);

extern unsigned fork_count;

/* Returns the value to give to fork_happened_since, which tells a child from its parent without a system call. */
unsigned fork_epoch(void);

static inline bool fork_happened_since(unsigned epoch)
{
    return fork_count != epoch;
}

#endif
