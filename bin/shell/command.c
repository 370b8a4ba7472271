#include "shell/command.h"

#include "base/config/quantity.h"
#include "common/input.h"
#include "shell/grammar.h"
#include "shell/terminal.h"
#include "shell/xid.h"

static zjms_err_t read_argument(call_t *call, slice_t name, const char *word)
{
    if (slice_is(name, "SESSION"))
        return shell_find_session(call->shell, word, &call->session);
    if (slice_is(name, "CONSUMER") || slice_is(name, "PRODUCER"))
        return shell_find_member(call->shell, word, slice_is(name, "CONSUMER"), &call->member);
    if (grammar_is_destination(name))
        return shell_find_destination(call->shell, word, &call->destination);
    if (slice_is(name, "XID"))
        return xid_parse(word, &call->xid);
    if (slice_is(name, "DUR"))
        return quantity_parse_duration(word, &call->duration_ms);
    call->words[call->words[0] ? 1 : 0] = word;
    return ZJMS_OK;
}

/* Nobody sees the blanks that end a line, so only a message's text keeps them. */
static slice_t cut_rest(char *rest, size_t size, slice_t name)
{
    while (!slice_is(name, "TEXT") && size > 0 && (rest[size - 1] == ' ' || rest[size - 1] == '\t'))
        rest[--size] = '\0';
    return (slice_t){rest, size};
}

static zjms_err_t read_arguments(const shell_command_t *command, char *at, const char *end, call_t *call)
{
    const char *space = *command->parameters ? " " : "";
    parameter_t parameter;
    for (const char *parameters = command->parameters; grammar_next_parameter(&parameters, &parameter);) {
        char *word = parameter.takes_the_rest ? at + strspn(at, " \t") : grammar_next_word(&at);
        if (!word || word == end) {
            if (parameter.is_optional)
                return ZJMS_OK;
            return error_set(ZJMS_EINVAL, "too few arguments; usage: %s %s", command->name, command->parameters);
        }
        if (parameter.takes_the_rest) {
            call->rest = cut_rest(word, (size_t)(end - word), parameter.name);
            return ZJMS_OK;
        }
        zjms_err_t err = read_argument(call, parameter.name, word);
        if (err != ZJMS_OK)
            return err;
    }
    const char *extra = grammar_next_word(&at);
    if (extra)
        return error_set(ZJMS_EINVAL, "unexpected '%.80s'; usage: %s%s%s", extra, command->name, space,
                         command->parameters);
    return ZJMS_OK;
}

static zjms_err_t run_text(shell_t *shell, char *text, size_t size)
{
    char *at = text;
    const char *name = grammar_next_word(&at);
    const shell_command_t *command;
    zjms_err_t err = grammar_find_command(name ? name : text, &command);
    if (err != ZJMS_OK)
        return err;
    if ((command->flags & COMMAND_CONNECTED) && !shell->connection)
        return error_set(ZJMS_ESTATE, "%s: there is no connection; createConnection makes one", command->name);

    call_t call = {.shell = shell, .duration_ms = ZJMS_FOREVER};
    err = read_arguments(command, at, text + size, &call);
    if (err == ZJMS_OK)
        err = command->run(&call);
    zjms_destination_destroy(&call.destination);
    zjms_xid_destroy(&call.xid);
    if (err != ZJMS_OK)
        return error_set(err, "%s: %s", command->name, zjms_error_detail());
    return command->flags & COMMAND_PRINTS ? ZJMS_OK : terminal_printf("ok");
}

zjms_err_t command_run(shell_t *shell, slice_t line)
{
    line = input_skip_blanks(line);
    /* A whole script with such line ends would otherwise pass for one comment. */
    if (memchr(line.data, '\r', line.size))
        return error_set(ZJMS_EINVAL, "there is a CR inside the line; end lines with LF or CRLF");
    if (line.size == 0 || *line.data == '#')
        return ZJMS_OK;
    buffer_t text = {0};
    buffer_append(&text, line.data, line.size);
    buffer_append(&text, "", 1);
    zjms_err_t err = text.failed ? error_no_memory() : run_text(shell, text.data, line.size);
    buffer_free(&text);
    return err;
}

zjms_err_t command_answer_made(const char *kind, const char *label)
{
    return terminal_is_interactive() ? terminal_printf("ok (%s %s)", kind, label) : terminal_printf("ok");
}
