#include "common/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/config/quantity.h"
#include "base/error.h"
#include "base/nearest.h"
#include "common/progress.h"
#include "config.h"

static const char *tool_name = PACKAGE_NAME;
static const char *tool_help = "";

exit_status_t exit_status_of(zjms_err_t err)
{
    switch (err) {
    case ZJMS_OK:
        return STATUS_DONE;
    case ZJMS_EINVAL:
    case ZJMS_ECLIENTID:
    case ZJMS_EDESTINATION:
    case ZJMS_ESELECTOR:
    case ZJMS_EFORMAT:
    case ZJMS_ENUMBERFORMAT:
    case ZJMS_ENULLVALUE:
    case ZJMS_ENOTFOUND:
    case ZJMS_EEXISTS:
    case ZJMS_ECONFIG:
        return STATUS_USAGE;
    case ZJMS_ETIMEDOUT:
        return STATUS_TIMED_OUT;
    case ZJMS_ENODISPATCHER:
        return STATUS_NO_DISPATCHER;
    case ZJMS_EFULL:
    case ZJMS_ETOOLARGE:
    case ZJMS_ESECURITY:
    case ZJMS_ENOCONSUMER:
        return STATUS_REFUSED;
    case ZJMS_EINDOUBT:
        return STATUS_IN_DOUBT;
    default:
        return STATUS_FAILED;
    }
}

exit_status_t exit_status_merge(exit_status_t first, exit_status_t second)
{
    return first == STATUS_DONE || second == STATUS_IN_DOUBT ? second : first;
}

/*
 * Otherwise a socket or lock file would get descriptor 0, 1 or 2 and be written to. I/O on the placeholder still fails.
 */
static void occupy_closed_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
            exit(STATUS_FAILED);
}

void tool_start(const char *name, const char *help)
{
    tool_name = name;
    tool_help = help;
    occupy_closed_standard_streams();
    signal(SIGPIPE, SIG_IGN);
}

exit_status_t tool_finish(exit_status_t status)
{
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    if (errno != EPIPE)
        tool_say("cannot write the output%s%s", errno ? ": " : "", errno ? strerror(errno) : "");
    return exit_status_merge(status, STATUS_FAILED);
}

/* The text may quote what a user or a message supplied, which must not forge a line or drive the terminal. */
__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list arguments)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = '?';
    progress_hide();
    fprintf(stderr, "%s: %s\n", tool_name, text);
}

void tool_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

exit_status_t tool_report(zjms_err_t err)
{
    if (err != ZJMS_OK)
        tool_say("%s", *zjms_error_detail() ? zjms_error_detail() : zjms_strerror(err));
    return exit_status_of(err);
}

exit_status_t tool_report_as_filter(zjms_err_t err)
{
    return err == ZJMS_EIO && zjms_error_cause() == EPIPE ? STATUS_FAILED : tool_report(err);
}

void tool_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", tool_name);
    exit(STATUS_USAGE);
}

static _Noreturn void refuse_option(const char *word, const struct option *options)
{
    for (const struct option *option = options; optopt && option->name; option++)
        if (option->val == optopt)
            tool_usage_error("--%s takes no value", option->name);
    if (optopt)
        tool_usage_error("unknown option -%c; put -- before an operand that starts with a dash", optopt);

    nearest_t nearest = {.typed = {word + 2, strcspn(word + 2, "=")}};
    for (const struct option *option = options; option->name; option++)
        nearest_offer(&nearest, slice_of(option->name));
    if (nearest_is_close(&nearest))
        tool_usage_error("unknown option %s; did you mean --%s?", word, nearest.best);
    tool_usage_error("unknown option %s", word);
}

int tool_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    /* A leading "+" asks getopt to stop at the first operand, and must stay in front. */
    bool in_order = *letters == '+';
    char all_letters[64];
    snprintf(all_letters, sizeof all_letters, "%s:h%s", in_order ? "+" : "", letters + in_order);

    int option = getopt_long(argc, argv, all_letters, options, NULL);
    switch (option) {
    case 'h':
    case OPTION_HELP:
        fputs(tool_help, stdout);
        exit(tool_finish(STATUS_DONE));
    case OPTION_VERSION:
        printf("%s %s\n", tool_name, PACKAGE_VERSION);
        exit(tool_finish(STATUS_DONE));
    case ':':
        tool_usage_error("%s needs a value", argv[optind - 1]);
    case '?':
        refuse_option(argv[optind - 1], options);
    default:
        return option;
    }
}

zjms_err_t tool_parse_number(const char *option, const char *text, int64_t least, int64_t most, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (end != text && *end == '\0' && errno == 0 && *number >= least && *number <= most)
        return ZJMS_OK;
    if (most == INT64_MAX)
        return error_set(ZJMS_EINVAL, "%s needs a whole number, %" PRId64 " or more, not '%s'", option, least, text);
    return error_set(ZJMS_EINVAL, "%s needs a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option, least,
                     most, text);
}

int64_t tool_number(const char *option, const char *text, int64_t least, int64_t most)
{
    int64_t number;
    if (tool_parse_number(option, text, least, most, &number) != ZJMS_OK)
        tool_usage_error("%s", zjms_error_detail());
    return number;
}

int64_t tool_duration_ms(const char *option, const char *text)
{
    int64_t milliseconds;
    if (quantity_parse_duration(text, &milliseconds) != ZJMS_OK)
        tool_usage_error("%s: %s", option, zjms_error_detail());
    return milliseconds;
}
