/* zjms-dispatcher: chooses how the dispatcher runs, and tells systemd when it is ready. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "dispatcher/background.h"
#include "dispatcher/control.h"
#include "dispatcher/dispatcher.h"
#include "dispatcher/preflight.h"
#include "dispatcher/temporary.h"

static const char help[] =
    "Usage: zjms-dispatcher [--detach | --check | --reload | --stop]\n"
    "       zjms-dispatcher --temporary -- COMMAND...\n"
    "Hold this host's queues, stored subscriptions and names. Live topics need no dispatcher.\n"
    "\n"
    "  --detach     go to the background once ready, and log to dispatcher.log in the home\n"
    "  --temporary  run COMMAND against a private home that is then thrown away,\n"
    "               and exit with its status\n"
    "  --check      report any setting that would keep it from starting\n"
    "  --reload     make the running dispatcher read its settings again, and print what changed\n"
    "  --stop       stop the running dispatcher, and return once it has stopped\n"
    "  --help       show this and exit\n"
    "  --version    show the version and exit\n"
    "\n"
    "The home is $ZJMS_HOME, else $XDG_STATE_HOME/zjms, else ~/.local/state/zjms.\n"
    "Settings are optional; see zjms.conf(5). SIGHUP reloads them, and SIGTERM stops it cleanly.\n"
    "\n"
    "Examples:\n"
    "  zjms-dispatcher --detach\n"
    "  zjms-dispatcher --stop\n"
    "  zjms-dispatcher --temporary -- sh -c 'zjms-send queue:q hi && zjms-recv --count 1 queue:q'\n";

enum { OPTION_DETACH = OPTION_FIRST, OPTION_TEMPORARY, OPTION_CHECK, OPTION_RELOAD, OPTION_STOP };

/* systemd's protocol: one datagram to a socket, whose name is abstract if it starts with @. */
static void notify_ready(void *user __attribute__((unused)))
{
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name || !*name)
        return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = strlen(name);
    if (size > sizeof address.sun_path || (name[0] != '/' && name[0] != '@')) {
        log_warning("NOTIFY_SOCKET is not the name of a local socket: %s", name);
        return;
    }
    memcpy(address.sun_path, name, size);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    static const char state[] = "READY=1";
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), MSG_DONTWAIT, (struct sockaddr *)&address,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size)) < 0)
        log_warning("cannot report readiness to %s: %s", name, strerror(errno));
    if (fd >= 0)
        close(fd);
}

static int read_mode(int argc, char **argv)
{
    static const struct option options[] = {
        {"detach", no_argument, NULL, OPTION_DETACH}, {"temporary", no_argument, NULL, OPTION_TEMPORARY},
        {"check", no_argument, NULL, OPTION_CHECK},   {"reload", no_argument, NULL, OPTION_RELOAD},
        {"stop", no_argument, NULL, OPTION_STOP},     OPTIONS_END,
    };
    int mode = 0;
    for (int option; (option = tool_next_option(argc, argv, "", options)) != -1; mode = option)
        if (mode != 0 && mode != option)
            tool_usage_error("give only one of --detach, --temporary, --check, --reload and --stop");
    if (mode == OPTION_TEMPORARY && optind == argc)
        tool_usage_error("--temporary needs a command, as in --temporary -- make check");
    if (mode != OPTION_TEMPORARY && optind < argc)
        tool_usage_error("unexpected operand \"%s\"; the home is chosen by ZJMS_HOME", argv[optind]);
    return mode;
}

/* It reads no settings, so a mistake in them cannot get in the way. Stopping twice is no failure. */
static exit_status_t stop(void)
{
    char *home = NULL;
    zjms_err_t err = settings_find_home(&home);
    if (err == ZJMS_OK)
        err = control_stop(home);
    free(home);
    exit_status_t status = tool_report(err);
    return err == ZJMS_ENODISPATCHER ? STATUS_DONE : status;
}

int main(int argc, char **argv)
{
    tool_start("zjms-dispatcher", help);
    int mode = read_mode(argc, argv);
    if (mode == OPTION_TEMPORARY)
        return temporary_run(argv + optind);
    if (mode == OPTION_STOP)
        return stop();
    if (mode == OPTION_RELOAD)
        return tool_finish(tool_report(control_reload()));

    const settings_t *settings;
    zjms_err_t err = settings_load_for(SETTINGS_FOR_DISPATCHER, &settings);
    pid_t pid;
    if (err == ZJMS_OK && mode == OPTION_DETACH)
        err = background_start(settings, BACKGROUND_DETACHED, &pid);
    else if (err == ZJMS_OK && mode == OPTION_CHECK)
        err = preflight_check_all(settings);
    else if (err == ZJMS_OK)
        err = dispatcher_run(settings, notify_ready, NULL);
    settings_destroy(&settings);
    return tool_report(err);
}
