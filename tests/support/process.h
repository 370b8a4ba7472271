/*
 * Commands run by bash with pipefail, their output captured. A lone command replaces the shell, so the pid is its
 * own; signals go to the whole pipeline. Every wait fails the test after WAIT_LIMIT_MS. Processes and the strings got
 * from them last as long as the test, which kills any that still run.
 */
#ifndef SUPPORT_PROCESS_H
#define SUPPORT_PROCESS_H

#include <signal.h>
#include <sys/types.h>

#include "support/wait.h"

typedef struct process process_t;

/* Its input is a pipe that stays open until process_close_input or process_wait. */
process_t *process_start(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Start with no input, and wait for the end. */
process_t *process_run(const char *format, ...) __attribute__((format(printf, 1, 2)));

void process_write(process_t *self, const char *text);
void process_close_input(process_t *self);

pid_t process_pid(const process_t *self);
bool process_is_running(process_t *self);
/* Close its input and wait. Returns the exit status, or 128 plus the signal; again if asked again. */
int process_wait(process_t *self);
void process_signal(process_t *self, int signal_number);
/* SIGKILL, and wait. */
void process_kill(process_t *self);
/* SIGSTOP, and wait until it has taken effect. */
void process_pause(process_t *self);
void process_resume(process_t *self);

/* All that it has printed so far. */
const char *process_output(const process_t *self);
const char *process_errors(const process_t *self);
/* Wait until it has printed this. Fails at once if it ends first. */
void process_await_output(process_t *self, const char *text);
void process_await_errors(process_t *self, const char *text);

/* A figure of /proc/PID/status, such as "VmHWM" (in KiB) or "Threads". */
long process_figure(pid_t pid, const char *name);

process_t *process_expect_exit(process_t *self, int status, const char *file, int line);

/* Wait for the process, insist on its status, and give it back. */
#define assert_exit(process, status) process_expect_exit(process, status, __FILE__, __LINE__)
/* Run a command that must succeed, and give its output. */
#define output_of(...) process_output(assert_exit(process_run(__VA_ARGS__), 0))

/* The text as one word of a shell command. */
const char *quoted(const char *text);

#endif
