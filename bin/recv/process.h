/* Running a shell command for one message. */
#ifndef RECV_PROCESS_H
#define RECV_PROCESS_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    const char *command;
    const char *operand; /* its $1, or NULL */
    slice_t variables;   /* NAME=VALUE and a NUL for each, in place of every inherited ZJMS_MSG_ and ZJMS_PROP_ one */
    slice_t input;
    buffer_t *output;       /* collects its stdout; NULL lets it write to ours */
    size_t max_output_size; /* past this the pipe is closed */
} process_t;

#define PROCESS_HEADER_PREFIX "ZJMS_MSG_"
#define PROCESS_PROPERTY_PREFIX "ZJMS_PROP_"

/* Call once, before the process has a thread or a connection, and guard_stop at the end. */
zjms_err_t process_prepare(void);
/*
 * Runs the command to its end, even after an interrupt, and gives the status as waitpid does. ZJMS_ETOOLARGE means that
 * this message's variables or output were too large. Any other error would affect every message.
 */
zjms_err_t process_run(const process_t *self, int *wait_status);

#endif
