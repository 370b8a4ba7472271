/* Describes a local client's process, so that the log can say who asked for something. */
#ifndef DISPATCHER_OS_PROCESS_NAME_H
#define DISPATCHER_OS_PROCESS_NAME_H

#include <sys/types.h>

#include "base/buffer.h"

/* Append "user NAME (PROGRAM, process PID on host HOST)". What cannot be found out is left out, as for a uid of -1. */
void process_describe(uid_t uid, int pid, const char *host, buffer_t *out);

#endif
