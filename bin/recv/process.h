/* Running shell commands, several at once, from one thread that polls. */
#ifndef RECV_PROCESS_H
#define RECV_PROCESS_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    const char *command;
    const char *operand; /* its $1, or NULL */
    slice_t variables;   /* NAME=VALUE and a NUL for each, in place of every inherited ZJMS_MSG_ and ZJMS_PROP_ one */
    slice_t input;
    bool pipes_output; /* or else it writes to our stdout */
} invocation_t;

typedef struct {
    size_t index; /* its place at the guard, which no other running command has */
    pid_t pid;
    int output_fd; /* -1 when there is no pipe, or no longer */
    bool wants_terminal;
} process_t;

#define PROCESS_HEADER_PREFIX "ZJMS_MSG_"
#define PROCESS_PROPERTY_PREFIX "ZJMS_PROP_"

/* Call once, before the process has a thread or a connection, and guard_stop at the end. It takes over SIGCHLD. */
zjms_err_t process_prepare(void);
/* Readable once a command has ended or stopped, or process_wake was called, and until process_clear_wake. */
int process_wake_fd(void);
/* Any thread or signal handler may call it. */
void process_wake(void);
void process_clear_wake(void);

/* After a success, process_reap must follow. */
zjms_err_t process_start(process_t *self, size_t index, const invocation_t *invocation);
/* Append some of the output, without waiting. At its end, or after a failure, the pipe is closed. */
zjms_err_t process_read(process_t *self, buffer_t *output);
void process_close_output(process_t *self);
/* Whether every writer has closed the pipe, so that what is left in it is all. */
bool process_is_last_output(const process_t *self);
/* Whether it has exited and its pipe is closed. It also lends the terminal to a command that has stopped for it. */
bool process_has_ended(process_t *self);
/* Kill the command and all that it started. */
void process_kill(process_t *self);
/*
 * Waits for its exit, and gives the status as waitpid does. ZJMS_ETOOLARGE means that this message's variables were too
 * large. Any other error would affect every message.
 */
zjms_err_t process_reap(process_t *self, int *wait_status);

#endif
