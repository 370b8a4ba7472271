/* zjms-shell: reads commands that mirror the API, from a terminal or a script. */
#include <inttypes.h>
#include <unistd.h>

#include "common/interrupt.h"
#include "common/tool.h"
#include "shell/command.h"
#include "shell/completion.h"
#include "shell/terminal.h"

static const char help[] = "Usage: zjms-shell [--replace] [< SCRIPT]\n"
                           "Try the JMS API by hand, with history and completion, or run a script of its\n"
                           "commands. The command help lists them.\n"
                           "\n"
                           "      --replace  let a new consumer discard a subscription that differs\n"
                           "  -h, --help, --version\n"
                           "\n"
                           "A bad command explains itself and the shell goes on. A script's exit status is\n"
                           "that of its first failure: 1 failed, 2 bad command or name, 3 timed out,\n"
                           "4 no dispatcher, 5 refused; 6, in doubt, overrides the others.\n"
                           "\n"
                           "Example:\n"
                           "  zjms-shell <<EOF\n"
                           "  createConnection\n"
                           "  createSession false, AUTO_ACKNOWLEDGE\n"
                           "  createConsumer 0 topic:news\n"
                           "  setMessageListener 0.0\n"
                           "  start\n"
                           "  createProducer 0 topic:news\n"
                           "  send 0.0 this is the content of the message\n"
                           "  EOF\n";

static exit_status_t run_commands(shell_t *shell)
{
    exit_status_t status = STATUS_DONE;
    if (terminal_is_interactive())
        terminal_printf("zjms %s. Type help for the commands, Tab to complete and Ctrl-D to leave.", zjms_version());

    for (uint64_t number = 1; !shell->wants_to_quit; number++) {
        slice_t line;
        zjms_err_t err = terminal_read(&line);
        if (err == ZJMS_EEOF && interrupt_signal() && !terminal_is_interactive() && terminal_check_output() == ZJMS_OK)
            err = error_set(ZJMS_ECLOSED, "interrupted before line %" PRIu64, number);
        if (err != ZJMS_OK)
            return err == ZJMS_EEOF ? status : exit_status_merge(status, tool_report(err));
        err = command_run(shell, line);
        if (err == ZJMS_OK || terminal_check_output() != ZJMS_OK)
            continue;
        if (!terminal_is_interactive()) {
            error_record(0, "line %" PRIu64 ": %s", number, zjms_error_detail());
            status = exit_status_merge(status, exit_status_of(err));
        }
        terminal_complain(zjms_error_detail());
    }
    return status;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"replace", no_argument, NULL, OPTION_FIRST}, OPTIONS_END};
    tool_start("zjms-shell", help);
    bool may_replace = false;
    while (tool_next_option(argc, argv, "", options) != -1)
        may_replace = true;
    if (optind < argc)
        tool_usage_error("unexpected '%s'; a script goes on standard input, as in zjms-shell < SCRIPT", argv[optind]);

    shell_t shell = {0};
    zjms_err_t err = shell_open(&shell);
    shell.may_replace = may_replace;
    if (err == ZJMS_OK)
        err = interrupt_catch();
    if (err == ZJMS_OK)
        err = terminal_open(completion_offer, &shell);
    exit_status_t status = err == ZJMS_OK ? run_commands(&shell) : tool_report(err);

    if (!interrupt_signal())
        receiving_catch_up(&shell);
    status = exit_status_merge(status, tool_report(shell_disconnect(&shell)));
    status = exit_status_merge(status, tool_report_as_filter(terminal_check_output()));
    shell_free(&shell);
    terminal_close();
    return status;
}
