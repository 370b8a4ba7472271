#include "send/options.h"

#include <stdlib.h>

#include "common/tool.h"
#include "common/typed.h"

const char send_help[] = "Usage: zjms-send [options] DEST [TEXT...]\n"
                         "Send each TEXT, or else each line of standard input, to a queue or a topic.\n"
                         "DEST is queue:NAME, topic:NAME or a name in the directory.\n"
                         "\n"
                         "Input:\n"
                         "      --file PATH          send the whole file as one bytes message; - is stdin\n"
                         "      --text               send it as text, and refuse what is not UTF-8\n"
                         "      --json               each line or TEXT describes a message in JSON\n"
                         "  -0, --null               messages on stdin end at NUL\n"
                         "Properties and headers:\n"
                         "  -H, --property NAME[:TYPE]=VALUE\n"
                         "                           a string, or bool byte short int long float double\n"
                         "      --type TYPE          set JMSType\n"
                         "      --correlation-id ID  set JMSCorrelationID\n"
                         "      --reply-to DEST      set JMSReplyTo\n"
                         "Delivery:\n"
                         "      --priority N         0 to 9; higher goes first (default 4)\n"
                         "      --ttl DUR            drop it if not delivered in that time\n"
                         "      --delay DUR          deliver it no sooner than that\n"
                         "      --non-persistent     do not wait for the disk\n"
                         "      --transaction        send all or nothing\n"
                         "      --print-ids          print each message's id once it is safe\n"
                         "      --timeout DUR        how long any one step may block\n"
                         "Requests:\n"
                         "      --request            print each reply; a request expires with --timeout\n"
                         "      --require-consumer   fail at once if nobody is consuming\n"
                         "      --in-flight N        have up to N requests waiting for replies (default 1)\n"
                         "  -h, --help, --version\n"
                         "\n"
                         "DUR is a number and a unit (ms s m h d), 0 or forever.\n"
                         "Exit status: 0 done, 1 failed, 2 bad usage, input or name, 3 timed out,\n"
                         "4 no dispatcher, 5 refused, 6 in doubt.\n"
                         "\n"
                         "Examples:\n"
                         "  zjms-send topic:news hello\n"
                         "  zjms-send queue:jobs < jobs.txt\n"
                         "  zjms-send queue:orders -H region=EMEA -H qty:int=12 --priority 7 'buy ACME'\n"
                         "  zjms-send queue:orders --json '{\"map\":{\"symbol\":\"ACME\",\"qty\":12}}'\n"
                         "  zjms-send queue:upper --request --timeout 5s hello\n";

enum { MOST_IN_FLIGHT = 10000 };

enum {
    OPTION_FILE = OPTION_FIRST,
    OPTION_JSON,
    OPTION_TEXT,
    OPTION_TYPE,
    OPTION_CORRELATION_ID,
    OPTION_REPLY_TO,
    OPTION_PRIORITY,
    OPTION_TTL,
    OPTION_DELAY,
    OPTION_NON_PERSISTENT,
    OPTION_TRANSACTION,
    OPTION_PRINT_IDS,
    OPTION_REQUEST,
    OPTION_REQUIRE_CONSUMER,
    OPTION_IN_FLIGHT,
    OPTION_TIMEOUT
};

static const struct option options[] = {
    {"file", required_argument, NULL, OPTION_FILE},
    {"json", no_argument, NULL, OPTION_JSON},
    {"text", no_argument, NULL, OPTION_TEXT},
    {"null", no_argument, NULL, '0'},
    {"property", required_argument, NULL, 'H'},
    {"type", required_argument, NULL, OPTION_TYPE},
    {"correlation-id", required_argument, NULL, OPTION_CORRELATION_ID},
    {"reply-to", required_argument, NULL, OPTION_REPLY_TO},
    {"priority", required_argument, NULL, OPTION_PRIORITY},
    {"ttl", required_argument, NULL, OPTION_TTL},
    {"delay", required_argument, NULL, OPTION_DELAY},
    {"non-persistent", no_argument, NULL, OPTION_NON_PERSISTENT},
    {"transaction", no_argument, NULL, OPTION_TRANSACTION},
    {"print-ids", no_argument, NULL, OPTION_PRINT_IDS},
    {"request", no_argument, NULL, OPTION_REQUEST},
    {"require-consumer", no_argument, NULL, OPTION_REQUIRE_CONSUMER},
    {"in-flight", required_argument, NULL, OPTION_IN_FLIGHT},
    {"timeout", required_argument, NULL, OPTION_TIMEOUT},
    OPTIONS_END,
};

static void require(const char *option, zjms_err_t err)
{
    if (err != ZJMS_OK)
        tool_usage_error("%s %.80s: %s", option, optarg, zjms_error_detail());
}

static void read_option(send_options_t *self, int option)
{
    switch (option) {
    case OPTION_FILE:
        if (self->file)
            tool_usage_error("--file can be given only once; run zjms-send for each file");
        self->file = optarg;
        break;
    case OPTION_JSON:
        self->json = true;
        break;
    case OPTION_TEXT:
        self->text = true;
        break;
    case '0':
        self->nul_separated = true;
        break;
    case 'H':
        require("-H", typed_set_property(self->overrides, optarg));
        break;
    case OPTION_TYPE:
        require("--type", zjms_message_set_type(self->overrides, optarg));
        break;
    case OPTION_CORRELATION_ID:
        require("--correlation-id", zjms_message_set_correlation_id(self->overrides, optarg));
        break;
    case OPTION_REPLY_TO:
        self->reply_to = optarg;
        break;
    case OPTION_PRIORITY:
        self->delivery.priority = tool_number("--priority", optarg, 0, 9);
        break;
    case OPTION_TTL:
        self->delivery.ttl_ms = tool_duration_ms("--ttl", optarg);
        break;
    case OPTION_DELAY:
        self->delivery.delay_ms = tool_duration_ms("--delay", optarg);
        break;
    case OPTION_NON_PERSISTENT:
        self->delivery.mode = ZJMS_NON_PERSISTENT;
        break;
    case OPTION_TRANSACTION:
        self->transaction = true;
        break;
    case OPTION_PRINT_IDS:
        self->print_ids = true;
        break;
    case OPTION_REQUEST:
        self->request = true;
        break;
    case OPTION_REQUIRE_CONSUMER:
        self->require_consumer = true;
        break;
    case OPTION_IN_FLIGHT:
        self->in_flight = (size_t)tool_number("--in-flight", optarg, 1, MOST_IN_FLIGHT);
        break;
    case OPTION_TIMEOUT:
        self->timeout = optarg;
        self->reply_timeout_ms = tool_duration_ms("--timeout", optarg);
        break;
    default:
        abort();
    }
}

static void check(const send_options_t *self)
{
    if (self->file && *self->texts)
        tool_usage_error("give --file or TEXT, not both");
    if (self->file && (self->json || self->nul_separated))
        tool_usage_error("--file sends the whole file as one message; to send each record in it, use < %s", self->file);
    if (self->text && self->json)
        tool_usage_error("give --text or --json, not both; a JSON line says what kind of body it has");
    if (self->delivery.delay_ms == ZJMS_FOREVER)
        tool_usage_error("--delay cannot be forever");
    if (delivery_check(self->delivery) != ZJMS_OK)
        tool_usage_error("--ttl and --delay: %s", zjms_error_detail());
    if (self->request && self->reply_timeout_ms != ZJMS_FOREVER && self->delivery.delay_ms > 0 &&
        self->delivery.delay_ms >= self->reply_timeout_ms)
        tool_usage_error("no reply could come in time, as --timeout is no longer than --delay");
    if (!self->request && (self->require_consumer || self->in_flight > 1))
        tool_usage_error("%s needs --request", self->require_consumer ? "--require-consumer" : "--in-flight");
    const char *id = NULL;
    if (self->in_flight > 1 && zjms_message_get_correlation_id(self->overrides, &id) == ZJMS_OK && id)
        tool_usage_error("--in-flight tells replies apart by their correlation ids, so leave out --correlation-id");
    if (self->request && self->transaction)
        tool_usage_error("--request cannot go with --transaction: no one would see a request before the commit");
    if (self->request && self->reply_to)
        tool_usage_error("--request sets the reply-to itself, so leave out --reply-to");
    if (self->request && self->print_ids)
        tool_usage_error("--request prints replies, so leave out --print-ids");
}

/* A lone dash is standard input, as for cat, unless it comes after "--". */
static void take_dash(send_options_t *self, int argc, char **argv, int literal_count)
{
    for (char **text = self->texts; text < argv + argc - literal_count; text++) {
        if (strcmp(*text, "-") != 0)
            continue;
        if (self->texts[1])
            tool_usage_error("- is standard input, which cannot go with TEXT; put -- before it to send a dash");
        self->texts++;
    }
}

void send_options_read(send_options_t *self, int argc, char **argv)
{
    *self = (send_options_t){.delivery = DELIVERY_NOTHING_SET, .in_flight = 1, .reply_timeout_ms = ZJMS_FOREVER};
    zjms_err_t err = zjms_message_new(&self->overrides);
    if (err != ZJMS_OK)
        exit(tool_report(err));

    int literal_count = 0;
    for (int i = argc - 1; i > 0; i--)
        if (strcmp(argv[i], "--") == 0)
            literal_count = argc - 1 - i;
    for (int option; (option = tool_next_option(argc, argv, "0H:", options)) != -1;)
        read_option(self, option);
    if (optind == argc)
        tool_usage_error("name a destination, such as queue:orders or topic:prices");
    self->destination = argv[optind];
    self->texts = argv + optind + 1;
    take_dash(self, argc, argv, literal_count);
    check(self);
}

void send_options_free(send_options_t *self)
{
    zjms_message_destroy(&self->overrides);
}
