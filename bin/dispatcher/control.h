/* Stopping and reloading the dispatcher that runs in a home. */
#ifndef DISPATCHER_CONTROL_H
#define DISPATCHER_CONTROL_H

#include "common/tool.h"

/* Returns once the process has ended. Gives ZJMS_ENODISPATCHER if there was none. */
zjms_err_t control_stop(const char *home_path);
/* Prints what changed. */
zjms_err_t control_reload(void);

#endif
