/* What all the tools share: exit statuses, error messages and command-line parsing. */
#ifndef COMMON_TOOL_H
#define COMMON_TOOL_H

#include <getopt.h>

#include <zjms/error.h>

typedef enum {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2, /* bad usage, input or name */
    STATUS_TIMED_OUT = 3,
    STATUS_NO_DISPATCHER = 4,
    STATUS_REFUSED = 5,
    STATUS_IN_DOUBT = 6
} exit_status_t;

exit_status_t exit_status_of(zjms_err_t err);
/* The first failure stands, unless the second is STATUS_IN_DOUBT. */
exit_status_t exit_status_merge(exit_status_t first, exit_status_t second);

/* Call first, with what --help prints. Both texts must outlive the program. SIGPIPE is ignored from here on. */
void tool_start(const char *name, const char *help);
/* Flush stdout, and turn a failure to write it into a failed status. */
exit_status_t tool_finish(exit_status_t status);

/* Print "NAME: text" on stderr. */
void tool_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Print zjms_error_detail() and return the status for `err`. Silent for ZJMS_OK. */
exit_status_t tool_report(zjms_err_t err);
/* The same, but silent on a broken pipe, as Unix filters are. */
exit_status_t tool_report_as_filter(zjms_err_t err);
/* Complain, point to --help and exit with STATUS_USAGE. */
_Noreturn void tool_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The `val` of a tool's options that have no letter start at OPTION_FIRST. Its table ends with OPTIONS_END. */
enum { OPTION_HELP = 256, OPTION_VERSION, OPTION_FIRST };
// clang-format off
#define OPTIONS_END {"help", no_argument, NULL, OPTION_HELP}, {"version", no_argument, NULL, OPTION_VERSION}, {0}
// clang-format on

/*
 * getopt_long, except that -h, --help, --version and every mistake are answered here and exit. `letters` are the
 * short options, as in "0H:". Returns -1 at the end, with the operands from argv[optind] on.
 */
int tool_next_option(int argc, char **argv, const char *letters, const struct option *options);

zjms_err_t tool_parse_number(const char *option, const char *text, int64_t least, int64_t most, int64_t *number);
/* Read the value of `option`, or exit with a usage error. A duration may be ZJMS_FOREVER. */
int64_t tool_number(const char *option, const char *text, int64_t least, int64_t most);
int64_t tool_duration_ms(const char *option, const char *text);

#endif
