/* A clean stop on SIGINT, SIGTERM and SIGHUP. Another of them, a second or more later, ends the process at once. */
#ifndef COMMON_INTERRUPT_H
#define COMMON_INTERRUPT_H

#include <zjms/error.h>

/* From here on those signals make slow system calls fail with EINTR. */
zjms_err_t interrupt_catch(void);
/* What the signal handler does before it ends the process at once. Set it before interrupt_catch. */
void interrupt_before_dying(void (*action)(void));
/* The signal that asked for a stop, or 0. */
int interrupt_signal(void);
/* Readable once a stop was asked for, so that poll() cannot miss one. */
int interrupt_fd(void);
/* Ask for a stop from any thread, as that signal would. */
void interrupt_request(int number);
/* Forget the request, for a tool that cancels one command and goes on. */
void interrupt_clear(void);
/* Wait that long, or ZJMS_FOREVER. False if a stop was asked for. */
bool interrupt_sleep(int64_t duration_ms);

/* Have a thread call `wake` once a stop is asked for, to close whatever the caller is blocked in. One at a time. */
zjms_err_t interrupt_watch(void (*wake)(void *user), void *user);
/* After this `wake` is not running and will not run. It does nothing when there is no watch. */
void interrupt_unwatch(void);

#endif
