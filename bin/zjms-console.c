/* zjms-console: serves the management console. This file reads the command line, and keeps the history going. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "common/absence.h"
#include "common/interrupt.h"
#include "common/tool.h"
#include "console/http.h"
#include "console/secret.h"

#define DEFAULT_LISTEN "127.0.0.1:7680"

enum { LISTEN = OPTION_FIRST, TLS_CERT, TLS_KEY, TOKEN_FILE, ALLOW_HOST, INTERVAL };
enum { DEFAULT_INTERVAL_MS = 2000, MIN_INTERVAL_MS = 50, MAX_INTERVAL_MS = 60 * 1000, TICK_MS = 100 };
enum { WATCH_IDLE_MS = 15 * 1000, LOGIN_IDLE_MS = 12 * 60 * 60 * 1000 };

static const char HELP[] =
    "Usage: zjms-admin console [OPTION...]\n"
    "Serve the management console for the group of the home that $ZJMS_HOME names, and print its address.\n"
    "\n"
    "  --listen HOST:PORT  where to listen (default " DEFAULT_LISTEN "); port 0 takes a free one\n"
    "  --tls-cert FILE     a certificate chain in PEM; needed on any address but loopback\n"
    "  --tls-key FILE      its private key\n"
    "  --token-file FILE   keep the token here, so that it stays the same and is not printed\n"
    "  --allow-host NAME   answer to this name too, as behind a proxy; may be repeated\n"
    "  --interval DUR      how often to read the figures (default 2s)\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  zjms-admin console\n"
    "  zjms-admin console --listen 0.0.0.0:7680 --tls-cert cert.pem --tls-key key.pem\n";

static const struct option OPTIONS[] = {
    {"listen", required_argument, NULL, LISTEN},
    {"tls-cert", required_argument, NULL, TLS_CERT},
    {"tls-key", required_argument, NULL, TLS_KEY},
    {"token-file", required_argument, NULL, TOKEN_FILE},
    {"allow-host", required_argument, NULL, ALLOW_HOST},
    {"interval", required_argument, NULL, INTERVAL},
    OPTIONS_END,
};

typedef struct {
    address_t address;
    const char *certificate_file;
    const char *key_file;
    const char *token_file;
    int64_t interval_ms;
} options_t;

static void allow_host(origin_policy_t *policy, const char *name)
{
    if (policy->allowed_count == MAX_ALLOWED_HOSTS)
        tool_usage_error("--allow-host may be given %d times at most", MAX_ALLOWED_HOSTS - 1);
    if (!address_parse(slice_of(name), &policy->allowed[policy->allowed_count++]))
        tool_usage_error("--allow-host needs a name such as ops.example.com, not '%s'", name);
}

static options_t read_options(int argc, char **argv, origin_policy_t *policy)
{
    options_t options = {.interval_ms = DEFAULT_INTERVAL_MS};
    const char *listen = DEFAULT_LISTEN;
    for (int option; (option = tool_next_option(argc, argv, "", OPTIONS)) != -1;) {
        if (option == LISTEN)
            listen = optarg;
        else if (option == TLS_CERT)
            options.certificate_file = optarg;
        else if (option == TLS_KEY)
            options.key_file = optarg;
        else if (option == TOKEN_FILE)
            options.token_file = optarg;
        else if (option == ALLOW_HOST)
            allow_host(policy, optarg);
        else
            options.interval_ms = tool_duration_ms("--interval", optarg);
    }
    if (optind < argc)
        tool_usage_error("'%s' is not an option; an address goes after --listen", argv[optind]);
    if (!address_parse(slice_of(listen), &options.address) || options.address.port == ADDRESS_NO_PORT)
        tool_usage_error("--listen needs HOST:PORT, such as " DEFAULT_LISTEN " or [::1]:7680, not '%s'", listen);
    if (!options.certificate_file != !options.key_file)
        tool_usage_error("--tls-cert and --tls-key go together");
    if (options.interval_ms < MIN_INTERVAL_MS || options.interval_ms > MAX_INTERVAL_MS)
        tool_usage_error("--interval needs a duration from 50ms to 1m");
    allow_host(policy, listen);
    policy->has_tls = options.certificate_file != NULL;
    return options;
}

/* The token goes after the #, which a browser sends to no server, not even in a Referer. */
static void print_address(const options_t *options, const http_t *http)
{
    char host[ADDRESS_HOST_SIZE] = "";
    if (!http->listener.is_wildcard || gethostname(host, sizeof host - 1) != 0)
        memcpy(host, options->address.host, sizeof host);
    printf(strchr(host, ':') ? "%s://[%s]:%d/" : "%s://%s:%d/", http->policy.has_tls ? "https" : "http", host,
           http->listener.port);
    if (!options->token_file)
        printf("#token=%s", http->console->token.data);
    printf("\n");
    fflush(stdout);
    if (options->token_file)
        tool_say("the token is in %s", options->token_file);
    else if (isatty(STDOUT_FILENO))
        tool_say("open that address; whoever has it administers the group until you stop this with Ctrl-C");
}

/* So that a stop does not wait for a dispatcher that is not answering. */
static void close_connection(void *connection)
{
    zjms_connection_close(connection);
}

/* So that it can be started along with the dispatcher. If none comes, the page says so. */
static void await_dispatcher(const account_t *own)
{
    admin_t admin = own->admin;
    json_t *rows;
    if (admin_is_network(&admin)) /* opening the connection has waited already */
        return;
    admin.never_waits = false;
    absence_mention(admin.factory);
    admin_ask(&admin, "status", NULL, &rows);
    json_decref(rows);
}

static zjms_err_t start(const options_t *options, http_t *http)
{
    console_t *console = http->console;
    zjms_err_t err = interrupt_catch();
    if (err == ZJMS_OK && http->policy.has_tls)
        err = secret_read_file(options->certificate_file, &http->certificate);
    if (err == ZJMS_OK && http->policy.has_tls)
        err = secret_read_file(options->key_file, &http->private_key);
    if (err == ZJMS_OK)
        err = address_listen(&options->address, http->policy.has_tls, &http->listener);
    if (err == ZJMS_OK)
        err = options->token_file ? secret_load_token(options->token_file, &console->token)
                                  : secret_make(&console->token);
    if (err == ZJMS_OK)
        err = account_open_own(console->history, options->interval_ms, &console->own);
    if (err == ZJMS_OK)
        err = interrupt_watch(close_connection, console->own->admin.connection);
    if (err == ZJMS_OK)
        await_dispatcher(console->own);
    return err != ZJMS_OK ? err : http_start(http);
}

static void run(console_t *console, int64_t interval_ms)
{
    do {
        account_tick(console->own);
        watches_expire(&console->watches, WATCH_IDLE_MS);
        logins_expire(&console->logins, LOGIN_IDLE_MS);
    } while (interrupt_sleep(MIN(interval_ms, TICK_MS)));
}

int main(int argc, char **argv)
{
    static console_t console = {.logins.mutex = PTHREAD_MUTEX_INITIALIZER, .watches.mutex = PTHREAD_MUTEX_INITIALIZER};
    static http_t http = {.console = &console};
    tool_start("zjms-console", HELP);
    rows_start();
#ifdef __GLIBC__
    /* Any thread may read all the queues, and with an arena of its own each would keep the memory for that. */
    mallopt(M_ARENA_MAX, 1);
#endif
    options_t options = read_options(argc, argv, &http.policy);
    console.history = history_new();
    exit_status_t status = tool_report(start(&options, &http));
    if (status == STATUS_DONE) {
        print_address(&options, &http);
        run(&console, options.interval_ms);
    }
    http_stop(&http);
    interrupt_unwatch();
    watches_expire(&console.watches, 0);
    logins_expire(&console.logins, 0);
    account_release(&console.own);
    history_destroy(&console.history);
    buffer_free(&console.token);
    return tool_finish(status);
}
