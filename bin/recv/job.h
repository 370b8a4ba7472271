/* Implements --exec and --reply for one message: runs the user's command, and passes on its output. */
#ifndef RECV_JOB_H
#define RECV_JOB_H

#include "base/spill.h"
#include "recv/options.h"
#include "recv/process.h"

/* Set the members above the blank line, and zero the rest. It serves one message after another. */
typedef struct {
    const recv_options_t *options;
    zjms_context_t *context;
    size_t max_reply_size;
    size_t index; /* among the jobs that run at once */

    process_t process;
    int64_t deadline_ms;
    bool has_timed_out;
    failure_t trouble; /* why its output could not be kept */
    buffer_t output;
    spill_t earlier_output;
} job_t;

typedef enum { OUTCOME_DONE, OUTCOME_FAILED, OUTCOME_REJECTED } outcome_kind_t;

/* The status and the reason are for a dead letter. */
typedef struct {
    outcome_kind_t kind;
    int exit_status;
    char reason[ERROR_DETAIL_SIZE];
} outcome_t;

/* Refuses a command that can never work, before any message is consumed. It does not run the command. */
zjms_err_t job_check_command(const char *command);

/* An error from these is one that would affect every message. After a successful start, job_finish must follow. */
zjms_err_t job_start(job_t *self, zjms_message_t *message);
/* Take the command's output and enforce --exec-timeout, without waiting. Returns whether the command has ended. */
bool job_advance(job_t *self);
/* Prints the output or sends the reply, and says on stderr why a message is not done. */
zjms_err_t job_finish(job_t *self, zjms_message_t *message, outcome_t *outcome);
void job_free(job_t *self);

#endif
