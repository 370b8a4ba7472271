#include "recv/options.h"

#include <stdlib.h>

#include "base/config/path.h"
#include "base/error.h"
#include "base/name.h"
#include "common/tool.h"

const char recv_help[] = "Usage: zjms-recv [options] DEST\n"
                         "Print each message of a queue or a topic on a line, or run a command for it.\n"
                         "A message is acknowledged only once it is written out, or its command succeeds.\n"
                         "DEST is queue:NAME, topic:NAME or a name in the directory.\n"
                         "\n"
                         "When to stop:\n"
                         "      --count N           after N messages are acknowledged\n"
                         "      --idle-timeout DUR  after that long with no message\n"
                         "      --drain             once none is waiting, held by another or to be retried\n"
                         "What to receive:\n"
                         "      --selector EXPR     only the messages that match\n"
                         "      --browse[=WHICH]    list a queue or subscription without consuming: what is\n"
                         "                          waiting (the default), delayed, all of those, or outgoing\n"
                         "      --durable NAME      a subscription that keeps messages while you are away\n"
                         "      --shared NAME       a subscription that several receivers share\n"
                         "      --client-id ID      the owner of the subscription\n"
                         "      --subscribe-only    make the durable subscription and exit\n"
                         "      --replace           discard a subscription of that name that differs\n"
                         "      --ready-file PATH   create PATH once subscribed\n"
                         "      --on-slow POLICY    when behind on a live topic: block, drop or conflate\n"
                         "Output:\n"
                         "      --json              JSON lines, with headers and properties\n"
                         "      --raw               bodies with no separator\n"
                         "  -0, --null              NUL after each body\n"
                         "Workers:\n"
                         "      --exec COMMAND      run it by sh -c, with the body on stdin, headers in\n"
                         "                          ZJMS_MSG_<KEY> and properties in ZJMS_PROP_<name>\n"
                         "      --jobs N            run up to N commands at once; each message group stays\n"
                         "                          in order, and each command's output stays whole\n"
                         "      --exec-timeout DUR  kill a command after that long, which counts as a failure\n"
                         "      --reject-status N   this exit status makes a dead letter with no retry\n"
                         "      --retry-delay DUR   how long a failed message waits; by default the\n"
                         "                          setting redelivery_delay, or else 1s\n"
                         "      --reply             send the command's output to the reply-to\n"
                         "  -h, --help, --version\n"
                         "\n"
                         "DUR is a number and a unit (ms s m h d), 0 or forever.\n"
                         "Exit status: 0 done, 1 failed, 2 bad usage, selector or name, 3 timed out,\n"
                         "4 no dispatcher, 5 refused, 6 in doubt.\n"
                         "\n"
                         "Examples:\n"
                         "  zjms-recv 'topic:prices.>' --selector 'price > 100'\n"
                         "  zjms-recv queue:orders --count 1 --idle-timeout 5s --json\n"
                         "  zjms-recv queue:jobs --drain --jobs 4 --exec 'gzip -- \"$(cat)\"'\n"
                         "  zjms-recv topic:audit --durable archive >> audit.log\n"
                         "  zjms-recv queue:upper --exec 'tr a-z A-Z' --reply\n";

enum {
    OPTION_COUNT = OPTION_FIRST,
    OPTION_IDLE_TIMEOUT,
    OPTION_DRAIN,
    OPTION_SELECTOR,
    OPTION_BROWSE,
    OPTION_DURABLE,
    OPTION_SHARED,
    OPTION_CLIENT_ID,
    OPTION_SUBSCRIBE_ONLY,
    OPTION_REPLACE,
    OPTION_READY_FILE,
    OPTION_ON_SLOW,
    OPTION_JSON,
    OPTION_RAW,
    OPTION_EXEC,
    OPTION_JOBS,
    OPTION_EXEC_TIMEOUT,
    OPTION_REJECT_STATUS,
    OPTION_RETRY_DELAY,
    OPTION_REPLY
};

static const struct option options[] = {
    {"count", required_argument, NULL, OPTION_COUNT},
    {"idle-timeout", required_argument, NULL, OPTION_IDLE_TIMEOUT},
    {"drain", no_argument, NULL, OPTION_DRAIN},
    {"selector", required_argument, NULL, OPTION_SELECTOR},
    {"browse", optional_argument, NULL, OPTION_BROWSE},
    {"durable", required_argument, NULL, OPTION_DURABLE},
    {"shared", required_argument, NULL, OPTION_SHARED},
    {"client-id", required_argument, NULL, OPTION_CLIENT_ID},
    {"subscribe-only", no_argument, NULL, OPTION_SUBSCRIBE_ONLY},
    {"replace", no_argument, NULL, OPTION_REPLACE},
    {"ready-file", required_argument, NULL, OPTION_READY_FILE},
    {"on-slow", required_argument, NULL, OPTION_ON_SLOW},
    {"json", no_argument, NULL, OPTION_JSON},
    {"raw", no_argument, NULL, OPTION_RAW},
    {"null", no_argument, NULL, '0'},
    {"exec", required_argument, NULL, OPTION_EXEC},
    {"jobs", required_argument, NULL, OPTION_JOBS},
    {"exec-timeout", required_argument, NULL, OPTION_EXEC_TIMEOUT},
    {"reject-status", required_argument, NULL, OPTION_REJECT_STATUS},
    {"retry-delay", required_argument, NULL, OPTION_RETRY_DELAY},
    {"reply", no_argument, NULL, OPTION_REPLY},
    OPTIONS_END,
};

static void set_separator(recv_options_t *self, slice_t separator)
{
    if (self->separator.data && !slice_equals(self->separator, separator))
        tool_usage_error("give --raw or -0, not both");
    self->separator = separator;
}

static zjms_on_slow_t parse_on_slow(const char *word)
{
    if (strcmp(word, "block") == 0)
        return ZJMS_ON_SLOW_BLOCK;
    if (strcmp(word, "drop") == 0)
        return ZJMS_ON_SLOW_DROP;
    if (strcmp(word, "conflate") != 0)
        tool_usage_error("--on-slow is block, drop or conflate, not '%s'", word);
    return ZJMS_ON_SLOW_CONFLATE;
}

static zjms_browse_t read_browse_which(const char *word)
{
    static const char *const words[] = {[ZJMS_BROWSE_WAITING] = "waiting",
                                        [ZJMS_BROWSE_DELAYED] = "delayed",
                                        [ZJMS_BROWSE_ALL] = "all",
                                        [ZJMS_BROWSE_OUTGOING] = "outgoing"};
    for (zjms_browse_t which = ZJMS_BROWSE_WAITING; which <= ZJMS_BROWSE_OUTGOING; which++)
        if (strcmp(word, words[which]) == 0)
            return which;
    tool_usage_error("--browse is waiting, delayed, all or outgoing, not '%s'", word);
}

static void read_option(recv_options_t *self, int option)
{
    switch (option) {
    case OPTION_COUNT:
        self->count = (uint64_t)tool_number("--count", optarg, 0, INT64_MAX);
        break;
    case OPTION_IDLE_TIMEOUT:
        self->idle_timeout_ms = tool_duration_ms("--idle-timeout", optarg);
        break;
    case OPTION_DRAIN:
        self->drain = true;
        break;
    case OPTION_SELECTOR:
        if (self->selector)
            tool_usage_error("--selector can be given only once; join conditions with AND");
        self->selector = optarg;
        break;
    case OPTION_BROWSE:
        self->browse = true;
        self->browse_which = optarg ? read_browse_which(optarg) : ZJMS_BROWSE_WAITING;
        break;
    case OPTION_DURABLE:
        self->durable = optarg;
        break;
    case OPTION_SHARED:
        self->shared = optarg;
        break;
    case OPTION_CLIENT_ID:
        self->client_id = optarg;
        break;
    case OPTION_SUBSCRIBE_ONLY:
        self->subscribe_only = true;
        break;
    case OPTION_REPLACE:
        self->replace = true;
        break;
    case OPTION_READY_FILE:
        if (path_check(optarg) != ZJMS_OK)
            tool_usage_error("--ready-file: %s", zjms_error_detail());
        self->ready_file = optarg;
        break;
    case OPTION_ON_SLOW:
        self->has_on_slow = true;
        self->on_slow = parse_on_slow(optarg);
        break;
    case OPTION_JSON:
        self->json = true;
        break;
    case OPTION_RAW:
        set_separator(self, (slice_t){"", 0});
        break;
    case '0':
        set_separator(self, (slice_t){"", 1});
        break;
    case OPTION_EXEC:
        self->command = optarg;
        break;
    case OPTION_JOBS:
        self->jobs = (size_t)tool_number("--jobs", optarg, 1, MOST_JOBS);
        break;
    case OPTION_EXEC_TIMEOUT:
        self->exec_timeout = optarg;
        self->exec_timeout_ms = tool_duration_ms("--exec-timeout", optarg);
        break;
    case OPTION_REJECT_STATUS:
        self->has_reject_status = true;
        self->rejects_status[tool_number("--reject-status", optarg, 1, UINT8_MAX)] = true;
        break;
    case OPTION_RETRY_DELAY:
        self->has_retry_delay = true;
        self->retry_delay_ms = tool_duration_ms("--retry-delay", optarg);
        break;
    case OPTION_REPLY:
        self->reply = true;
        break;
    default:
        abort();
    }
}

static void check(const recv_options_t *self)
{
    if (self->json && self->separator.data && self->separator.size == 0)
        tool_usage_error("give --json or --raw, not both");
    if (self->command && !self->command[strspn(self->command, " \t\n")])
        tool_usage_error("--exec has no command, which would acknowledge every message unread");
    if (self->reply && !self->command)
        tool_usage_error("--reply needs --exec, whose output is the reply");
    if (!self->command && (self->jobs > 1 || self->exec_timeout || self->has_reject_status))
        tool_usage_error("--jobs, --exec-timeout and --reject-status need --exec");
    if (self->exec_timeout_ms == 0)
        tool_usage_error("--exec-timeout 0 would kill every command; for no limit, write forever");
    if (self->retry_delay_ms == ZJMS_FOREVER)
        tool_usage_error("--retry-delay cannot be forever");
    if (self->browse && self->command)
        tool_usage_error("--browse only lists, so it cannot go with --exec");
    if (self->browse && (self->subscribe_only || self->replace))
        tool_usage_error("--browse only lists, so it cannot go with --subscribe-only or --replace");
    if (self->subscribe_only && !self->durable)
        tool_usage_error(
            "--subscribe-only needs --durable NAME, because any other subscription ends when zjms-recv exits");
    if (self->replace && !self->durable && !self->shared)
        tool_usage_error("--replace needs --durable NAME or --shared NAME, the subscription to replace");
    if (self->durable && self->shared && strcmp(self->durable, self->shared) != 0)
        tool_usage_error("a subscription that is both --durable and --shared takes the same name in both");
}

void recv_options_read(recv_options_t *self, int argc, char **argv)
{
    *self = (recv_options_t){
        .count = NO_COUNT, .idle_timeout_ms = ZJMS_FOREVER, .jobs = 1, .exec_timeout_ms = ZJMS_FOREVER};
    for (int option; (option = tool_next_option(argc, argv, "0", options)) != -1;)
        read_option(self, option);
    if (optind == argc)
        tool_usage_error("name a destination, such as queue:orders or topic:prices");
    if (optind + 1 < argc)
        tool_usage_error("unexpected '%s' after the destination; quote a selector or a command as one word",
                         argv[optind + 1]);
    self->destination = argv[optind];
    check(self);
    if (!self->separator.data)
        self->separator = slice_of("\n");
}

zjms_err_t recv_options_check(const recv_options_t *self, const zjms_destination_t *destination)
{
    const char *name = zjms_destination_text(destination);
    bool is_queue = zjms_destination_is_queue(destination);
    bool is_stored = self->durable || self->shared;
    if (is_queue && is_stored)
        return error_set(ZJMS_EINVAL, "--durable and --shared are for topics; %s keeps and shares its messages anyway",
                         name);
    if (!is_queue && !is_stored && self->browse)
        return error_set(
            ZJMS_EINVAL,
            "--browse is for queues and stored subscriptions, and %s is a topic; add --durable NAME or --shared NAME",
            name);
    if (self->has_reject_status && name_is_dead_letters(slice_of(name)))
        return error_set(ZJMS_EINVAL, "--reject-status cannot move messages from %s, a dead-letter queue already",
                         name);
    if (!is_queue && !is_stored && self->drain)
        return error_set(
            ZJMS_EINVAL,
            "--drain needs stored messages, and a live topic stores none; use --idle-timeout, or --durable NAME");
    return ZJMS_OK;
}
