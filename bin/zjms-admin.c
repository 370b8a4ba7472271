/* zjms-admin: looks into and manages a home and its group. This file reads the command line. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "admin/command_table.h"
#include "base/config/path.h"
#include "base/nearest.h"
#include "base/utf8.h"
#include "common/tool.h"

enum { DEFAULT_INTERVAL_MS = 1000, USAGE_WIDTH = 42 };

typedef struct {
    char text[128];
} synopsis_t;

static slice_t first_word(const command_t *command)
{
    return (slice_t){command->action, strcspn(command->action, ".")};
}

/* NULL for a command of one word. */
static const char *second_word(const command_t *command)
{
    const char *dot = strchr(command->action, '.');
    return dot ? dot + 1 : NULL;
}

static synopsis_t synopsis_of(const command_t *command)
{
    synopsis_t synopsis;
    snprintf(synopsis.text, sizeof synopsis.text, "%s%s%s", command->action, *command->usage ? " " : "",
             command->usage);
    if (second_word(command))
        synopsis.text[first_word(command).size] = ' ';
    return synopsis;
}

static const char *help_text(void)
{
    static buffer_t help;
    buffer_printf(&help, "Usage: zjms-admin COMMAND [OPERAND...] [OPTION...]\n"
                         "Look into and manage the zjms home that $ZJMS_HOME names, and its group.\n\n");
    for (const command_t *command = COMMANDS; command < COMMANDS_END; command++)
        buffer_printf(&help, "  %-*s %s\n", USAGE_WIDTH, synopsis_of(command).text, command->help);
    buffer_printf(&help, "\n"
                         "  --json     print one JSON object a line\n"
                         "  --wide     show every column of a table\n"
                         "  --help, --version\n"
                         "\n"
                         "With purge, move and requeue, which also reach delayed messages:\n"
                         "  --selector TEXT    take only the messages that match\n"
                         "  --count N          take at most N, in the order of delivery\n"
                         "  --dry-run          only count them\n"
                         "  --include-expired  also move expired dead letters, which then never expire\n"
                         "\n"
                         "Examples:\n"
                         "  zjms-admin why queue:orders\n"
                         "  zjms-admin bind jms/Orders queue:orders\n"
                         "  zjms-admin queue list --json | jq 'select(.depth > 1000) | .name'\n");
    if (help.failed)
        exit(tool_report(error_no_memory()));
    return help.data;
}

/* Returns the options that were given, as bits. */
static unsigned read_options(int argc, char **argv, admin_t *admin)
{
    unsigned given = 0;
    for (int option; (option = tool_next_option(argc, argv, "", COMMAND_OPTIONS)) != -1;) {
        given |= TAKES(option);
        if (command_set_option(admin, option, optarg) != ZJMS_OK)
            tool_usage_error("%s", zjms_error_detail());
    }
    return given;
}

static _Noreturn void refuse_command(char **words)
{
    nearest_t nearest = {.typed = slice_of(words[0])};
    char verbs[128] = "";
    for (const command_t *command = COMMANDS; command < COMMANDS_END; command++) {
        nearest_offer(&nearest, first_word(command));
        if (slice_is(first_word(command), words[0]))
            snprintf(verbs + strlen(verbs), sizeof verbs - strlen(verbs), "%s%s", *verbs ? ", " : "",
                     second_word(command));
    }
    if (*verbs && words[1])
        tool_usage_error("there is no '%s %s'; %s takes %s", words[0], words[1], words[0], verbs);
    if (*verbs)
        tool_usage_error("%s needs one of %s", words[0], verbs);
    if (nearest_is_close(&nearest))
        tool_usage_error("there is no command '%s'; did you mean %s?", words[0], nearest.best);
    tool_usage_error("there is no command '%s'", words[0]);
}

static const command_t *find_command(char **words)
{
    if (!words[0])
        tool_usage_error("a command is missing, such as status or queue list");
    for (const command_t *command = COMMANDS; command < COMMANDS_END; command++) {
        const char *second = second_word(command);
        if (slice_is(first_word(command), words[0]) && (!second || (words[1] && strcmp(second, words[1]) == 0)))
            return command;
    }
    refuse_command(words);
}

static void check_operands(const command_t *command, char **operands)
{
    for (const char *word = command->usage; *word && strncmp(word, "[--", 3) != 0; word += *word == ' ') {
        slice_t name = {word, strcspn(word, " ")};
        bool is_path = slice_is(name, "PATH") || slice_is(name, "FILE") || slice_is(name, "[FILE]");
        if (!*operands && *word != '[')
            tool_usage_error("%.*s is missing; the command is: %s", SLICE_ARGS(name), synopsis_of(command).text);
        if (*operands && !is_path && !utf8_is_valid(slice_of(*operands)))
            tool_usage_error("%.*s is not UTF-8", SLICE_ARGS(name));
        if (*operands && is_path && path_check(*operands) != ZJMS_OK)
            tool_usage_error("%s", zjms_error_detail());
        operands += *operands != NULL;
        word += name.size;
    }
    if (*operands)
        tool_usage_error("'%s' is one operand too many; the command is: %s", *operands, synopsis_of(command).text);
}

int main(int argc, char **argv)
{
    admin_t admin = {.interval_ms = DEFAULT_INTERVAL_MS};
    tool_start("zjms-admin", help_text());
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of names, which are UTF-8 in any locale */
    rows_start();
    if (argc > 1 && strcmp(argv[1], "console") == 0) /* it has options of its own */
        return tool_report(start_console(&(admin_t){.operands = argv + 2}));
    unsigned given = read_options(argc, argv, &admin);
    const command_t *command = find_command(argv + optind);
    for (const struct option *option = COMMAND_OPTIONS; option->val >= OPTION_FIRST; option++) {
        if (given & ~command->options & TAKES(option->val))
            tool_usage_error("--%s does not go with: %s", option->name, synopsis_of(command).text);
    }
    admin.action = command->action;
    admin.operands = argv + optind + (second_word(command) ? 2 : 1);
    check_operands(command, admin.operands);

    exit_status_t status = tool_report_as_filter(command->run(&admin));
    admin_close(&admin);
    return tool_finish(status);
}
