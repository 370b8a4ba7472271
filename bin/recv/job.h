/* Implements --exec and --reply: runs the user's command for one message. */
#ifndef RECV_JOB_H
#define RECV_JOB_H

#include "base/buffer.h"
#include "recv/options.h"

/* Set the members above the blank line, and zero the rest. */
typedef struct {
    const recv_options_t *options;
    zjms_context_t *context;
    size_t max_reply_size;

    buffer_t variables;
    buffer_t input;
    buffer_t output;
} job_t;

/* Refuses a command that can never work, before any message is consumed. It does not run the command. */
zjms_err_t job_check_command(const char *command);
/*
 * Runs the command and sends its reply. `is_done` says whether to acknowledge the message; if not, the reason has been
 * printed. It returns an error only for a failure that would affect every message.
 */
zjms_err_t job_run(job_t *self, zjms_message_t *message, bool *is_done);
/* Give back the message that was not done, to be tried again after a delay. */
zjms_err_t job_retry(const job_t *self);
void job_free(job_t *self);

#endif
