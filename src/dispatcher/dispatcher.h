/* Runs the dispatcher of one home. There is one in a process, since it takes over signals, malloc's tuning and CZMQ. */
#ifndef DISPATCHER_DISPATCHER_H
#define DISPATCHER_DISPATCHER_H

#include "base/config/settings.h"

/*
 * Recover the store, call `on_ready` once clients can be served, and serve them until a signal stops it.
 * Call it before the process has any other thread. ZJMS_EBUSY when the home has a dispatcher already.
 */
zjms_err_t dispatcher_run(const settings_t *settings, void (*on_ready)(void *user), void *user);

/* The process id of the dispatcher that runs in `home_path`, or 0. */
int dispatcher_find(const char *home_path);

#endif
