#include "shell/command.h"

#include <stdlib.h>
#include <strings.h>

#include "base/nearest.h"
#include "base/numbers.h"
#include "base/quantity.h"
#include "common/input.h"
#include "shell/console.h"

#define SEPARATORS " \t,"

static const struct {
    const char *title;
    const shell_command_t *commands;
} groups[] = {
    {"Connections and sessions", connection_commands},
    {"Sending", sending_commands},
    {"Receiving", receiving_commands},
    {"The shell", inspecting_commands},
};

/* Counts through every group; NULL past the last. */
static const shell_command_t *command_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const shell_command_t *command = groups[i].commands; command->name; command++)
            if (index-- == 0)
                return command;
    return NULL;
}

static zjms_err_t find_command(const char *name, const shell_command_t **command)
{
    for (size_t i = 0; (*command = command_at(i)); i++)
        if (strcasecmp((*command)->name, name) == 0)
            return ZJMS_OK;

    nearest_t nearest = {.typed = slice_of(name)};
    for (size_t i = 0; command_at(i); i++)
        nearest_offer(&nearest, slice_of(command_at(i)->name));
    if (nearest_is_close(&nearest))
        return error_set(ZJMS_EINVAL, "unknown command '%.80s'; did you mean %s?", name, nearest.best);
    return error_set(ZJMS_EINVAL, "unknown command '%.80s'; help lists them", name);
}

/* Cut the next word out of the line, in place; NULL at the end. Double quotes let it hold spaces and commas. */
static char *next_word(char **at)
{
    char *word = *at + strspn(*at, SEPARATORS);
    if (!*word)
        return NULL;
    char *end = *word == '"' ? strchr(word + 1, '"') : NULL;
    if (end)
        word++;
    else
        end = word + strcspn(word, SEPARATORS);
    *at = *end ? end + 1 : end;
    *end = '\0';
    return word;
}

typedef struct {
    slice_t name;
    bool is_optional;
    bool takes_the_rest;
} parameter_t;

static bool next_parameter(const char **at, parameter_t *parameter)
{
    const char *start = *at + strspn(*at, SEPARATORS);
    size_t size = strcspn(start, " ");
    *at = start + size;
    bool is_optional = *start == '[';
    *parameter = (parameter_t){.name = {start + is_optional, strcspn(start + is_optional, " ,.]")},
                               .is_optional = is_optional,
                               .takes_the_rest = memchr(start, '.', size) != NULL};
    return size > 0;
}

static bool is_destination(slice_t name)
{
    return slice_is(name, "DEST") || slice_is(name, "QUEUE") || slice_is(name, "TOPIC");
}

static zjms_err_t read_argument(call_t *call, slice_t name, const char *word)
{
    if (slice_is(name, "SESSION"))
        return shell_find_session(call->shell, word, &call->session);
    if (slice_is(name, "CONSUMER") || slice_is(name, "PRODUCER"))
        return shell_find_member(call->shell, word, slice_is(name, "CONSUMER"), &call->member);
    if (is_destination(name))
        return shell_find_destination(call->shell, word, &call->destination);
    if (slice_is(name, "DUR"))
        return quantity_parse_duration(word, &call->duration_ms);
    call->words[call->words[0] ? 1 : 0] = word;
    return ZJMS_OK;
}

static zjms_err_t read_arguments(const shell_command_t *command, char *at, const char *end, call_t *call)
{
    const char *space = *command->parameters ? " " : "";
    parameter_t parameter;
    for (const char *parameters = command->parameters; next_parameter(&parameters, &parameter);) {
        char *word = parameter.takes_the_rest ? at + strspn(at, " \t") : next_word(&at);
        if (!word || word == end) {
            if (parameter.is_optional)
                return ZJMS_OK;
            return error_set(ZJMS_EINVAL, "too few arguments; usage: %s %s", command->name, command->parameters);
        }
        if (parameter.takes_the_rest) {
            call->rest = (slice_t){word, (size_t)(end - word)};
            return ZJMS_OK;
        }
        zjms_err_t err = read_argument(call, parameter.name, word);
        if (err != ZJMS_OK)
            return err;
    }
    const char *extra = next_word(&at);
    if (extra)
        return error_set(ZJMS_EINVAL, "unexpected '%.80s'; usage: %s%s%s", extra, command->name, space,
                         command->parameters);
    return ZJMS_OK;
}

static zjms_err_t run_text(shell_t *shell, char *text, size_t size)
{
    char *at = text;
    const char *name = next_word(&at);
    const shell_command_t *command;
    zjms_err_t err = find_command(name ? name : text, &command);
    if (err != ZJMS_OK)
        return err;
    if ((command->flags & COMMAND_CONNECTED) && !shell->connection)
        return error_set(ZJMS_ESTATE, "%s: there is no connection; createConnection makes one", command->name);

    call_t call = {.shell = shell, .duration_ms = ZJMS_FOREVER};
    err = read_arguments(command, at, text + size, &call);
    if (err == ZJMS_OK)
        err = command->run(&call);
    zjms_destination_destroy(&call.destination);
    if (err != ZJMS_OK)
        return error_set(err, "%s: %s", command->name, zjms_error_detail());
    return command->flags & COMMAND_PRINTS ? ZJMS_OK : console_printf("ok");
}

zjms_err_t command_run(shell_t *shell, slice_t line)
{
    line = input_skip_blanks(line);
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
    return console_is_interactive() ? console_printf("ok (%s %s)", kind, label) : console_printf("ok");
}

zjms_err_t command_help(const char *name)
{
    enum { USAGE_WIDTH = 34 };
    const shell_command_t *command;
    if (name) {
        zjms_err_t err = find_command(name, &command);
        return err != ZJMS_OK ? err
                              : console_printf("%s %s\n  %s", command->name, command->parameters, command->summary);
    }

    buffer_t text = {0};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        buffer_printf(&text, "%s:\n", groups[i].title);
        for (command = groups[i].commands; command->name; command++) {
            int room = USAGE_WIDTH - (int)(strlen(command->name) + strlen(command->parameters));
            buffer_printf(&text, "  %s %s%s%*s%s\n", command->name, command->parameters, room > 0 ? "" : "\n",
                          room > 0 ? room : USAGE_WIDTH + 3, "", command->summary);
        }
    }
    buffer_printf(&text, "Sessions count from 0, and 0.1 is session 0's consumer or producer 1.\n"
                         "DEST is queue:NAME, topic:NAME or a name in the directory. DUR is 500ms, 2s...");
    zjms_err_t err = text.failed ? error_no_memory() : console_print(buffer_slice(&text));
    buffer_free(&text);
    return err;
}

static void offer(buffer_t *words, const char *word)
{
    buffer_append(words, word, strlen(word) + 1);
}

static void offer_destination(const char *name, zjms_binding_kind_t kind, const char *target,
                              zjms_binding_source_t source, void *words)
{
    (void)target;
    (void)source;
    if (kind == ZJMS_BINDING_DESTINATION)
        offer(words, name);
}

static void offer_factory(const char *name, zjms_binding_kind_t kind, const char *target, zjms_binding_source_t source,
                          void *words)
{
    (void)target;
    (void)source;
    if (kind == ZJMS_BINDING_FACTORY)
        offer(words, name);
}

static void offer_objects(shell_t *shell, slice_t name, buffer_t *words)
{
    LIST_EACH (shell_session_t, session, &shell->sessions, link) {
        if (slice_is(name, "SESSION"))
            offer(words, session->label);
        list_t *members = slice_is(name, "CONSUMER") ? &session->consumers : &session->producers;
        LIST_EACH (member_t, member, members, link)
            if (slice_is(name, "CONSUMER") || slice_is(name, "PRODUCER"))
                offer(words, member->label);
    }
}

static void offer_values(shell_t *shell, slice_t name, buffer_t *words)
{
    static const char *const choices[][5] = {
        {"TRANSACTED", "true", "false"},
        {"MODE", "AUTO_ACKNOWLEDGE", "CLIENT_ACKNOWLEDGE", "DUPS_OK_ACKNOWLEDGE", "SESSION_TRANSACTED"},
        {"DELIVERY", "PERSISTENT", "NON_PERSISTENT"},
        {"FORMAT", "text", "json"},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        for (size_t j = 1; slice_is(name, choices[i][0]) && j < COUNT_OF(choices[i]) && choices[i][j]; j++)
            offer(words, choices[i][j]);
    for (size_t i = 0; slice_is(name, "COMMAND") && command_at(i); i++)
        offer(words, command_at(i)->name);
    if (is_destination(name) || slice_is(name, "FACTORY"))
        zjms_directory_list(shell->directory, NULL, is_destination(name) ? offer_destination : offer_factory, words);
    offer_objects(shell, name, words);
}

void command_complete(slice_t before, buffer_t *words, void *user)
{
    char *text = strndup(before.data, before.size);
    if (!text)
        return;
    char *at = text;
    const char *name = next_word(&at);
    const shell_command_t *command;
    if (!name) {
        offer_values(user, slice_of("COMMAND"), words);
    } else if (find_command(name, &command) == ZJMS_OK) {
        const char *parameters = command->parameters;
        parameter_t parameter;
        while (next_parameter(&parameters, &parameter) && next_word(&at))
            continue;
        offer_values(user, parameter.name, words);
    }
    free(text);
}
