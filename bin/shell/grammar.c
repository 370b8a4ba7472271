#include "shell/grammar.h"

#include <strings.h>

#include "base/error.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "shell/terminal.h"

#define SEPARATORS " \t,"

static const struct {
    const char *title;
    const shell_command_t *commands;
} groups[] = {
    {"Connections and sessions", connection_commands},
    {"Sending", sending_commands},
    {"Receiving", receiving_commands},
    {"XA", xa_commands},
    {"The shell", inspecting_commands},
};

const shell_command_t *grammar_command_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const shell_command_t *command = groups[i].commands; command->name; command++)
            if (index-- == 0)
                return command;
    return NULL;
}

zjms_err_t grammar_find_command(const char *name, const shell_command_t **command)
{
    for (size_t i = 0; (*command = grammar_command_at(i)); i++)
        if (strcasecmp((*command)->name, name) == 0)
            return ZJMS_OK;

    if (strstr(name, "\u00a0"))
        return error_set(ZJMS_EINVAL, "'%.80s' has a no-break space; type ordinary spaces between words", name);
    nearest_t nearest = {.typed = slice_of(name)};
    for (size_t i = 0; grammar_command_at(i); i++)
        nearest_offer(&nearest, slice_of(grammar_command_at(i)->name));
    if (nearest_is_close(&nearest))
        return error_set(ZJMS_EINVAL, "unknown command '%.80s'; did you mean %s?", name, nearest.best);
    return error_set(ZJMS_EINVAL, "unknown command '%.80s'; help lists them", name);
}

char *grammar_next_word(char **at)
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

bool grammar_next_parameter(const char **at, parameter_t *parameter)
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

bool grammar_is_destination(slice_t name)
{
    return slice_is(name, "DEST") || slice_is(name, "QUEUE") || slice_is(name, "TOPIC");
}

zjms_err_t grammar_help(const char *name)
{
    enum { USAGE_WIDTH = 34 };
    const shell_command_t *command;
    if (name) {
        zjms_err_t err = grammar_find_command(name, &command);
        return err != ZJMS_OK ? err
                              : terminal_printf("%s %s\n  %s", command->name, command->parameters, command->summary);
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
                         "DEST is queue:NAME, topic:NAME or a name in the directory. DUR is 500ms, 2s...\n"
                         "XID is any word, or FORMAT:HEX:HEX as xaRecover prints it.");
    zjms_err_t err = text.failed ? error_no_memory() : terminal_print(buffer_slice(&text));
    buffer_free(&text);
    return err;
}
