/* zjms-admin: the administrator's console. This file reads the command line. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "admin/commands.h"
#include "base/config/path.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "common/tool.h"

enum { JSON = OPTION_FIRST, WIDE, OWNER, CLIENT_ID, REPLACE, INTERVAL, COUNT };
enum { DEFAULT_INTERVAL_MS = 1000, USAGE_WIDTH = 42 };

#define TAKES(option) (1U << ((option)-OPTION_FIRST))
#define REPORTS (TAKES(JSON) | TAKES(WIDE))

static const struct option OPTIONS[] = {
    {"json", no_argument, NULL, JSON},         {"wide", no_argument, NULL, WIDE},
    {"owner", required_argument, NULL, OWNER}, {"client-id", required_argument, NULL, CLIENT_ID},
    {"replace", no_argument, NULL, REPLACE},   {"interval", required_argument, NULL, INTERVAL},
    {"count", required_argument, NULL, COUNT}, OPTIONS_END,
};

/* In `usage`, each word in capitals is an operand, and optional in brackets. FILE and PATH may be any bytes. */
typedef struct {
    const char *action;
    const char *usage;
    const char *help;
    command_fn *run;
    unsigned options;
} command_t;

static const command_t COMMANDS[] = {
    {"status", "", "this host and its peers", show_status, REPORTS},
    {"top", "[--interval DUR] [--count N]", "a live view, with rates", run_top, TAKES(INTERVAL) | TAKES(COUNT)},
    {"metrics", "", "Prometheus text", print_metrics, 0},
    {"why", "DEST [ID]", "why a message has not been delivered", explain_why, REPORTS},

    {"queue.list", "", "the queues", list_queues, REPORTS},
    {"queue.create", "NAME [--owner HOST]", "declare a queue", change_queue, REPORTS | TAKES(OWNER)},
    {"queue.delete", "NAME", "delete it and its messages", change_queue, REPORTS},
    {"queue.purge", "NAME", "delete its waiting messages", change_queue, REPORTS},
    {"queue.move", "FROM TO", "move the waiting messages", move_messages, REPORTS},
    {"queue.requeue", "NAME", "move its dead letters back into it", change_queue, REPORTS},
    {"queue.set-owner", "NAME HOST", "move the queue to another host", set_queue_owner, REPORTS},

    {"topic.list", "", "the topics, with subscribers and gaps", list_topics, REPORTS},
    {"topic.subscribers", "", "each live subscriber", list_subscribers, REPORTS},
    {"topic.create", "NAME", "declare a topic", change_topic, REPORTS},
    {"topic.delete", "NAME", "remove a topic's declaration", change_topic, REPORTS},
    {"subscription.list", "", "the durable and shared subscriptions", list_subscriptions, REPORTS},
    {"subscription.delete", "NAME [--client-id ID]", "delete it and its messages", delete_by_name,
     REPORTS | TAKES(CLIENT_ID)},

    {"names", "[PREFIX]", "the directory's names", list_names, REPORTS},
    {"lookup", "NAME", "what a name stands for", look_up_name, REPORTS},
    {"bind", "NAME DEST [--replace]", "name a queue or topic", bind_name, REPORTS | TAKES(REPLACE)},
    {"unbind", "NAME", "remove a name", unbind_name, REPORTS},
    {"factory.list", "", "the connection factories", list_factories, REPORTS},
    {"factory.create", "NAME [FILE] [--replace]", "create a factory from a settings file", create_factory,
     REPORTS | TAKES(REPLACE)},
    {"factory.delete", "NAME", "delete a factory", delete_by_name, REPORTS},

    {"keygen", "PATH", "make a key for a group of hosts", generate_key, 0},
    {"peer.list", "", "the group's hosts", list_peers, REPORTS},
    {"peer.retire", "HOST", "take a host out of the group for good", retire_peer, REPORTS},
    {"peer.reidentify", "", "give a cloned or restored host a new id", reidentify_host, REPORTS},

    {"xa.list", "", "the XA transactions", list_branches, REPORTS},
    {"xa.commit", "XID", "commit a prepared transaction by hand", complete_branch, REPORTS},
    {"xa.rollback", "XID", "roll one back by hand", complete_branch, REPORTS},
    {"xa.forget", "XID", "forget one that was completed by hand", complete_branch, REPORTS},

    {"store.check", "", "verify every checksum", check_store, REPORTS},
    {"store.backup", "FILE", "copy the store, even while it is in use", back_up_store, REPORTS},
    {"store.restore", "FILE", "restore a backup (dispatcher stopped)", restore_store, REPORTS},
    {"store.salvage", "", "repair damage (dispatcher stopped)", salvage_store, REPORTS},
};

static const command_t *const COMMANDS_END = COMMANDS + COUNT_OF(COMMANDS);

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
                         "Examples:\n"
                         "  zjms-admin why queue:orders\n"
                         "  zjms-admin bind jms/Orders queue:orders\n"
                         "  zjms-admin queue list --json | jq 'select(.depth > 1000) | .name'\n");
    if (help.failed)
        exit(tool_report(error_no_memory()));
    return help.data;
}

/* Returns the options that were given, as bits. */
static unsigned read_options(int argc, char **argv, console_t *console)
{
    unsigned given = 0;
    for (int option; (option = tool_next_option(argc, argv, "", OPTIONS)) != -1;) {
        given |= TAKES(option);
        if (optarg && !utf8_is_valid(slice_of(optarg)))
            tool_usage_error("--%s is not UTF-8", OPTIONS[option - OPTION_FIRST].name);
        if (option == OWNER)
            console->owner = optarg;
        else if (option == CLIENT_ID)
            console->client_id = optarg;
        else if (option == INTERVAL)
            console->interval_ms = tool_duration_ms("--interval", optarg);
        else if (option == COUNT)
            console->count = tool_number("--count", optarg, 1, INT64_MAX);
    }
    if (console->interval_ms <= 0)
        tool_usage_error("--interval needs a duration above 0, such as 2s");
    console->json = given & TAKES(JSON);
    console->wide = given & TAKES(WIDE);
    console->replace = given & TAKES(REPLACE);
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
    console_t console = {.interval_ms = DEFAULT_INTERVAL_MS};
    tool_start("zjms-admin", help_text());
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of names, which are UTF-8 in any locale */
    rows_start();
    unsigned given = read_options(argc, argv, &console);
    const command_t *command = find_command(argv + optind);
    for (const struct option *option = OPTIONS; option->val >= OPTION_FIRST; option++) {
        if (given & ~command->options & TAKES(option->val))
            tool_usage_error("--%s does not go with: %s", option->name, synopsis_of(command).text);
    }
    console.action = command->action;
    console.operands = argv + optind + (second_word(command) ? 2 : 1);
    check_operands(command, console.operands);

    exit_status_t status = tool_report_as_filter(command->run(&console));
    console_close(&console);
    return tool_finish(status);
}
