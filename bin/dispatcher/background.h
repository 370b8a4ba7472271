/* A dispatcher in a child process, in a session of its own so that the terminal's signals pass it by. */
#ifndef DISPATCHER_BACKGROUND_H
#define DISPATCHER_BACKGROUND_H

#include <sys/types.h>

#include "base/config/settings.h"
#include "common/tool.h"

typedef enum {
    BACKGROUND_DETACHED, /* outlives this process, and logs to the home's log file */
    BACKGROUND_ATTENDED, /* stops when this process dies, and logs only its warnings, to stderr */
} background_t;

/* Returns once it is ready, or with the reason why it could not start. */
zjms_err_t background_start(const settings_t *settings, background_t manner, pid_t *pid_p);

#endif
