/*
 * When a worker dies, its messages are redelivered, so its running commands must be killed too. The guard is a small
 * process that outlives the worker and then kills the commands and all their descendants.
 */
#ifndef RECV_GUARD_H
#define RECV_GUARD_H

#include <stdatomic.h>
#include <sys/types.h>

#include "base/error.h"
#include "recv/options.h"

/* Memory shared by the worker, its guard and a command that is starting. */
typedef struct {
    _Atomic pid_t command; /* also its process group; 0 while none runs */
    atomic_int start_errno;
} guarded_t;

/* Call before the process has a thread or a connection. */
zjms_err_t guard_start(void);
/* `index` is below MOST_JOBS. */
guarded_t *guard_shared(size_t index);
/* Kill a command and all its descendants. */
void guard_kill_tree(pid_t root);
/* Kill the commands that run, and wait for the guard to end. A signal handler may call it. */
void guard_stop(void);

#endif
