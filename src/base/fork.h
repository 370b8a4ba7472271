/* Telling a forked child from its parent without a system call. */
#ifndef BASE_FORK_H
#define BASE_FORK_H

#include <stdbool.h>

extern unsigned fork_count;

/* Start counting forks, and return the count to give to fork_happened_since. */
unsigned fork_epoch(void);

static inline bool fork_happened_since(unsigned epoch)
{
    return fork_count != epoch;
}

#endif
