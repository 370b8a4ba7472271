#include "recv/job.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <sys/wait.h>

#include "client/api/session.h"
#include "common/base64.h"
#include "common/draft.h"
#include "common/output.h"
#include "common/render.h"
#include "common/tool.h"
#include "recv/process.h"

/* Linux's limit on one NAME=VALUE. */
enum { MAX_VARIABLE_SIZE = 128 * 1024 };
enum { DEFAULT_RETRY_DELAY_MS = 1000 };
/* How a shell says that it could not start a program. */
enum { SHELL_CANNOT_EXECUTE = 126, SHELL_NOT_FOUND = 127 };

#define PLAIN_WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

static zjms_err_t ask_shell(const char *question, const char *operand, bool *is_yes)
{
    int wait_status = 0;
    const process_t process = {.command = question, .operand = operand, .variables = slice_of("")};
    zjms_err_t err = process_run(&process, &wait_status);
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

static void add_variable(job_t *self, const char *name, bool is_header, zjms_value_t value)
{
    buffer_t *out = &self->variables;
    char text[ZJMS_VALUE_TEXT_SIZE];
    if (value.type != ZJMS_BYTES)
        zjms_value_convert(value, ZJMS_STRING, text, &value);

    size_t start = out->size;
    buffer_printf(out, "%s%s=", is_header ? PROCESS_HEADER_PREFIX : PROCESS_PROPERTY_PREFIX, name);
    for (size_t i = start; is_header && i < out->size; i++)
        out->data[i] = (char)toupper((unsigned char)out->data[i]);
    size_t name_size = out->size - start - 1;
    if (value.type == ZJMS_BYTES)
        base64_encode((slice_t){value.data, value.size}, out);
    else
        buffer_append(out, value.data, value.size);
    if (out->failed)
        return;

    size_t size = out->size - start;
    if (size < MAX_VARIABLE_SIZE && !memchr(out->data + start, '\0', size)) {
        buffer_append(out, "", 1);
        return;
    }
    tool_say("%.*s is left unset, as its value %s; --json passes it on standard input", (int)name_size,
             out->data + start, size < MAX_VARIABLE_SIZE ? "has a NUL" : "is too long");
    out->size = start;
}

static zjms_err_t list_variables(job_t *self, zjms_message_t *message)
{
    buffer_clear(&self->variables);
    headers_t headers;
    zjms_err_t err = render_list_headers(message, &headers);
    for (size_t i = 0; err == ZJMS_OK && i < headers.count; i++)
        add_variable(self, headers.list[i].key, true, headers.list[i].value);
    for (size_t i = 0; err == ZJMS_OK && i < zjms_message_property_count(message); i++) {
        const char *name;
        zjms_value_t value;
        err = zjms_message_get_property_at(message, i, &name, &value);
        if (err == ZJMS_OK && value.type != ZJMS_NULL)
            add_variable(self, name, false, value);
    }
    return self->variables.failed ? error_no_memory() : err;
}

static zjms_err_t make_input(job_t *self, zjms_message_t *message)
{
    buffer_clear(&self->input);
    if (!self->options->json)
        return render_body(message, &self->input);
    zjms_err_t err = render_json(message, &self->input);
    buffer_append(&self->input, "\n", 1);
    return self->input.failed ? error_no_memory() : err;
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

static zjms_err_t answer(job_t *self, zjms_message_t *request, const char *id, bool *is_done)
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
        tool_say("%s: cannot send the reply: %s", id, zjms_error_detail());
        *is_done = false;
    }
    return ZJMS_OK;
}

static void report_failure(zjms_message_t *message, const char *id, int wait_status)
{
    int attempt;
    zjms_message_get_delivery_count(message, &attempt);
    if (WIFSIGNALED(wait_status))
        tool_say("%s, attempt %d: the command was killed: %s", id, attempt, strsignal(WTERMSIG(wait_status)));
    else
        tool_say("%s, attempt %d: the command exited with status %d", id, attempt, WEXITSTATUS(wait_status));
}

zjms_err_t job_run(job_t *self, zjms_message_t *message, bool *is_done)
{
    *is_done = false;
    const char *id;
    zjms_err_t err = zjms_message_get_id(message, &id);
    if (err == ZJMS_OK)
        err = list_variables(self, message);
    if (err == ZJMS_OK)
        err = make_input(self, message);
    if (err != ZJMS_OK)
        return err;

    buffer_clear(&self->output);
    const process_t process = {.command = self->options->command,
                               .variables = buffer_slice(&self->variables),
                               .input = buffer_slice(&self->input),
                               .output = self->options->reply ? &self->output : NULL,
                               .max_output_size = self->max_reply_size};
    int wait_status;
    err = process_run(&process, &wait_status);
    if (err == ZJMS_ETOOLARGE) {
        tool_say("%s: %s", id, zjms_error_detail());
        return ZJMS_OK;
    }
    if (err != ZJMS_OK)
        return err;

    int status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
    if (status == SHELL_NOT_FOUND || status == SHELL_CANNOT_EXECUTE)
        return error_set(
            ZJMS_EINVAL,
            "stopping, and returning %s unprocessed: status %d means that a program in the command %s, which "
            "would fail every message",
            id, status, status == SHELL_NOT_FOUND ? "was not found" : "cannot be executed");
    *is_done = status == 0;
    if (!*is_done)
        report_failure(message, id, wait_status);
    return *is_done && self->options->reply ? answer(self, message, id, is_done) : ZJMS_OK;
}

zjms_err_t job_retry(const job_t *self)
{
    zjms_session_t *session = zjms_context_session(self->context);
    if (self->options->has_retry_delay)
        return zjms_session_recover_after(session, self->options->retry_delay_ms);
    return session_recover_by_default_after(session, DEFAULT_RETRY_DELAY_MS);
}

void job_free(job_t *self)
{
    buffer_free(&self->variables);
    buffer_free(&self->input);
    buffer_free(&self->output);
}
