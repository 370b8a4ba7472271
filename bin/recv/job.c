#include "recv/job.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "client/api/individual_ack.h"
#include "common/draft.h"
#include "common/output.h"
#include "common/render.h"
#include "common/tool.h"
#include "recv/environment.h"

/* Output that waits for its command's end goes to a temporary file from this size on. */
enum { MOST_OUTPUT_IN_MEMORY = 1024 * 1024 };
/* The statuses that timeout(1) and a shell would give. */
enum { STATUS_OF_TIMEOUT = 124, STATUS_OF_SIGNAL_0 = 128 };
/* How a shell says that it could not start a program. */
enum { SHELL_CANNOT_EXECUTE = 126, SHELL_NOT_FOUND = 127 };

#define PLAIN_WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

static zjms_err_t ask_shell(const char *question, const char *operand, bool *is_yes)
{
    int wait_status = 0;
    process_t process;
    zjms_err_t err =
        process_start(&process, 0, &(invocation_t){.command = question, .operand = operand, .variables = slice_of("")});
    if (err == ZJMS_OK)
        err = process_reap(&process, &wait_status);
    *is_yes = wait_status == 0;
    return err;
}

/* The first program that the command runs. It is empty if only the shell can tell, or if the command has a fallback. */
static slice_t first_program(const char *command)
{
    command += strspn(command, " \t\n");
    size_t size = strspn(command, PLAIN_WORD);
    const char *next = command + size + strspn(command + size, " \t");
    bool is_whole_word = strchr(" \t\n;|&", command[size]) && *next != '(';
    return (slice_t){command, is_whole_word && !strstr(next, "||") ? size : 0};
}

zjms_err_t job_check_command(const char *command)
{
    bool is_good;
    zjms_err_t err = ask_shell("exec /bin/sh -n -c -- \"$1\"", command, &is_good);
    if (err == ZJMS_OK && !is_good)
        return error_set(ZJMS_EINVAL, "--exec: the command is not valid for /bin/sh, so no message was taken");
    char program[PATH_MAX];
    snprintf(program, sizeof program, "%.*s", SLICE_ARGS(first_program(command)));
    if (err == ZJMS_OK && *program)
        err = ask_shell(strchr(program, '/') ? "test -f \"$1\" && test -x \"$1\"" : "command -v -- \"$1\" >/dev/null",
                        program, &is_good);
    if (err == ZJMS_OK && !is_good)
        return error_set(ZJMS_EINVAL, "--exec: %.300s is not found or not executable, so no message was taken",
                         program);
    return err;
}

static zjms_err_t make_input(const job_t *self, zjms_message_t *message, buffer_t *input)
{
    if (!self->options->json)
        return render_body(message, input);
    zjms_err_t err = render_json(message, input);
    buffer_append(input, "\n", 1);
    return input->failed ? error_no_memory() : err;
}

zjms_err_t job_start(job_t *self, zjms_message_t *message)
{
    const recv_options_t *options = self->options;
    buffer_t variables = {0};
    buffer_t input = {0};
    zjms_err_t err = environment_list(message, &variables);
    if (err == ZJMS_OK)
        err = make_input(self, message, &input);
    const invocation_t invocation = {.command = options->command,
                                     .variables = buffer_slice(&variables),
                                     .input = buffer_slice(&input),
                                     .pipes_output = options->reply || options->jobs > 1};
    if (err == ZJMS_OK)
        err = process_start(&self->process, self->index, &invocation);
    self->deadline_ms = time_after(clock_boot_ms() + 1, options->exec_timeout_ms);
    self->has_timed_out = false;
    self->trouble.code = ZJMS_OK;
    buffer_clear(&self->output);
    buffer_free(&variables);
    buffer_free(&input);
    return err;
}

static zjms_err_t take_output(job_t *self)
{
    zjms_err_t err = process_read(&self->process, &self->output);
    if (err != ZJMS_OK)
        return err;
    if (self->options->reply)
        return self->output.size <= self->max_reply_size
                   ? ZJMS_OK
                   : error_set(ZJMS_ETOOLARGE, "the command's output is larger than max_message_size");
    if (self->output.size < MOST_OUTPUT_IN_MEMORY)
        return ZJMS_OK;
    const char *folder = getenv("TMPDIR");
    err = spill_append(&self->earlier_output, folder && *folder ? folder : "/tmp", buffer_slice(&self->output));
    buffer_clear(&self->output);
    return err;
}

bool job_advance(job_t *self)
{
    /* A command that ended in time is not overdue merely because the worker has yet to read the rest of its output. */
    for (bool has_more = true; has_more && self->process.output_fd >= 0;) {
        size_t before = self->output.size + self->earlier_output.size;
        zjms_err_t err = take_output(self);
        if (err != ZJMS_OK) {
            error_save(&self->trouble, err);
            process_close_output(&self->process);
        }
        has_more = self->output.size + self->earlier_output.size > before && process_is_last_output(&self->process);
    }
    if (process_has_ended(&self->process))
        return true;
    if (clock_boot_ms() < self->deadline_ms)
        return false;
    self->has_timed_out = true;
    self->deadline_ms = NEVER;
    process_kill(&self->process);
    return process_has_ended(&self->process);
}

static zjms_err_t print_output(job_t *self)
{
    slice_t earlier = {0};
    buffer_t part = {0};
    zjms_err_t err = self->earlier_output.size > 0 ? spill_map(&self->earlier_output, &earlier) : ZJMS_OK;
    for (size_t at = 0; err == ZJMS_OK && at < earlier.size; at += MOST_OUTPUT_IN_MEMORY) {
        buffer_append(&part, earlier.data + at, MIN(earlier.size - at, MOST_OUTPUT_IN_MEMORY));
        err = output_flush(&part);
    }
    if (earlier.size > 0)
        spill_unmap(earlier);
    spill_close(&self->earlier_output);
    buffer_free(&part);
    return err != ZJMS_OK ? err : output_flush(&self->output);
}

static zjms_err_t correlate(zjms_message_t *request, zjms_message_t *reply)
{
    const char *id;
    zjms_err_t err = zjms_message_get_correlation_id(request, &id);
    if (err == ZJMS_EFORMAT) {
        const void *data;
        size_t size;
        err = zjms_message_get_correlation_id_bytes(request, &data, &size);
        return err != ZJMS_OK ? err : zjms_message_set_correlation_id_bytes(reply, data, size);
    }
    if (err == ZJMS_OK && !id)
        err = zjms_message_get_id(request, &id);
    return err != ZJMS_OK ? err : zjms_message_set_correlation_id(reply, id);
}

static zjms_err_t send_reply(job_t *self, zjms_message_t *request, const zjms_destination_t *reply_to)
{
    zjms_producer_t *producer = zjms_context_producer(self->context);
    zjms_message_t *reply;
    zjms_delivery_mode_t mode;
    zjms_message_get_delivery_mode(request, &mode);
    zjms_err_t err = draft_new_message(buffer_slice(&self->output), &reply);
    if (err == ZJMS_OK)
        err = correlate(request, reply);
    if (err == ZJMS_OK)
        err = zjms_producer_set_delivery_mode(producer, mode);
    if (err == ZJMS_OK)
        err = zjms_producer_send_to(producer, reply_to, reply);
    zjms_message_destroy(&reply);
    return err;
}

static zjms_err_t answer(job_t *self, zjms_message_t *request, const char *id, outcome_t *outcome)
{
    const zjms_destination_t *reply_to;
    zjms_err_t err = zjms_message_get_reply_to(request, &reply_to);
    if (err == ZJMS_OK && !reply_to) {
        tool_say("%s has no reply-to, so the command's output is printed", id);
        return output_flush(&self->output);
    }
    if (err == ZJMS_OK)
        err = send_reply(self, request, reply_to);

    /* Running the command again would not bring back a requester that has left. */
    if (err == ZJMS_EDESTINATION && zjms_destination_is_temporary(reply_to)) {
        tool_say("%s was processed, but its sender no longer waits for the reply", id);
    } else if (err == ZJMS_EDESTINATION) {
        tool_say("%s was processed, but no reply can be sent, so the output is printed: %s", id, zjms_error_detail());
        return output_flush(&self->output);
    } else if (err != ZJMS_OK) {
        outcome->kind = OUTCOME_FAILED;
        snprintf(outcome->reason, sizeof outcome->reason, "cannot send the reply: %s", zjms_error_detail());
    }
    return ZJMS_OK;
}

/* Returns the status, as a shell would report it. */
static int describe_end(const job_t *self, int wait_status, char *reason, size_t size)
{
    if (self->has_timed_out) {
        snprintf(reason, size, "the command was killed for running longer than %s", self->options->exec_timeout);
        return STATUS_OF_TIMEOUT;
    }
    if (WIFSIGNALED(wait_status)) {
        snprintf(reason, size, "the command was killed: %s", strsignal(WTERMSIG(wait_status)));
        return STATUS_OF_SIGNAL_0 + WTERMSIG(wait_status);
    }
    snprintf(reason, size, "the command exited with status %d", WEXITSTATUS(wait_status));
    return WEXITSTATUS(wait_status);
}

static zjms_err_t judge(const job_t *self, const char *id, int wait_status, outcome_t *outcome)
{
    int status = outcome->exit_status = describe_end(self, wait_status, outcome->reason, sizeof outcome->reason);
    if (status == 0)
        outcome->kind = OUTCOME_DONE;
    else if (self->options->rejects_status[status])
        outcome->kind = OUTCOME_REJECTED;
    else if (status == SHELL_NOT_FOUND || status == SHELL_CANNOT_EXECUTE)
        return error_set(
            ZJMS_EINVAL,
            "stopping, and returning %s unprocessed: status %d means that a program in the command %s, which "
            "would fail every message",
            id, status, status == SHELL_NOT_FOUND ? "was not found" : "cannot be executed");
    return ZJMS_OK;
}

zjms_err_t job_finish(job_t *self, zjms_message_t *message, outcome_t *outcome)
{
    *outcome = (outcome_t){.kind = OUTCOME_FAILED, .exit_status = NO_EXIT_STATUS};
    const char *id = "";
    int wait_status;
    zjms_message_get_id(message, &id);
    zjms_err_t err = process_reap(&self->process, &wait_status);
    if (err == ZJMS_OK && self->trouble.code != ZJMS_OK)
        err = error_restore(&self->trouble);
    if (err == ZJMS_OK && !self->options->reply)
        err = print_output(self);
    if (err == ZJMS_OK) {
        err = judge(self, id, wait_status, outcome);
    } else if (err == ZJMS_ETOOLARGE) {
        snprintf(outcome->reason, sizeof outcome->reason, "%s", zjms_error_detail());
        err = ZJMS_OK;
    }
    if (err == ZJMS_OK && outcome->kind == OUTCOME_DONE && self->options->reply)
        err = answer(self, message, id, outcome);
    if (err == ZJMS_OK && outcome->kind != OUTCOME_DONE) {
        int attempt;
        zjms_message_get_delivery_count(message, &attempt);
        tool_say("%s, attempt %d: %s%s", id, attempt, outcome->reason,
                 outcome->kind == OUTCOME_REJECTED ? ", which rejects it" : "");
    }
    return err;
}

void job_free(job_t *self)
{
    buffer_free(&self->output);
    spill_close(&self->earlier_output);
}
