#include "dispatcher/temporary.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "dispatcher/background.h"
#include "dispatcher/control.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

static int spawn(char **command, const sigset_t *mask, pid_t *pid_p)
{
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int cause = posix_spawnp(pid_p, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

/* Signals are forwarded to the command, except those from the terminal, which it receives directly. */
static int run_command(char **command, const sigset_t *awaited, const sigset_t *original_mask)
{
    pid_t pid;
    int status, cause = spawn(command, original_mask, &pid);
    if (cause != 0) {
        tool_say("cannot run %s: %s", command[0], strerror(cause));
        return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    }
    while (waitpid(pid, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(awaited, &info);
        if (number > 0 && number != SIGCHLD && (info.si_code != SI_KERNEL || number == SIGHUP))
            kill(pid, number);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

/* The command may have replaced our dispatcher with its own. */
static void stop_dispatchers(const char *home, pid_t child)
{
    kill(child, SIGTERM);
    kill(child, SIGCONT);
    waitpid(child, NULL, 0);
    control_stop(home);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int type __attribute__((unused)), struct FTW *place __attribute__((unused)))
{
    if (remove(path) != 0 && errno != ENOENT)
        tool_say("cannot remove %s: %s", path, strerror(errno));
    return 0;
}

/* Settings from the environment and $ZJMS_CONFIG apply here and to the command, except those that use the network. */
static zjms_err_t load_without_group(const settings_t **settings_p)
{
    static const char *const variables[] = {"ZJMS_LISTEN", "ZJMS_ADVERTISE",     "ZJMS_PEERS", "ZJMS_BEACON",
                                            "ZJMS_STORE",  "ZJMS_CLIENT_LISTEN", "ZJMS_URL"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    zjms_err_t err = settings_load_for(SETTINGS_FOR_DISPATCHER, settings_p);
    const settings_t *settings = *settings_p;
    if (err != ZJMS_OK || !(settings->listen || settings->peers[0] || settings->beacon || settings->store ||
                            settings->client_listen || settings->url[0] || settings->server_key))
        return err;
    /* Only where the file needs overriding, since the command may have other homes that listen. */
    settings_destroy(settings_p);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (setenv(variables[i], "none", 1) != 0)
            return error_no_memory();
    return settings_load_for(SETTINGS_FOR_DISPATCHER, settings_p);
}

static int run_in_home(char **command, const sigset_t *awaited, const sigset_t *original_mask)
{
    const settings_t *settings;
    pid_t dispatcher;
    zjms_err_t err = load_without_group(&settings);
    if (err == ZJMS_OK && setenv("ZJMS_HOME", settings->home, 1) != 0)
        err = error_no_memory();
    if (err == ZJMS_OK)
        err = background_start(settings, BACKGROUND_ATTENDED, &dispatcher);
    int status = tool_report(err);
    if (err == ZJMS_OK) {
        status = run_command(command, awaited, original_mask);
        stop_dispatchers(settings->home, dispatcher);
    }
    settings_destroy(&settings);
    return status;
}

int temporary_run(char **command)
{
    /* From here on no signal may end this process before it has removed the home. */
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t awaited, original_mask;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&awaited, signals[i]);
    sigprocmask(SIG_BLOCK, &awaited, &original_mask);
    signal(SIGCHLD, SIG_DFL);

    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char home[PATH_MAX];
    snprintf(home, sizeof home, "%s/zjms-XXXXXX", parent);
    if (!mkdtemp(home))
        return tool_report(error_from_errno(errno, "cannot make a temporary home in %s", parent));
    int status = setenv("ZJMS_HOME", home, 1) == 0 ? run_in_home(command, &awaited, &original_mask)
                                                   : (int)tool_report(error_no_memory());
    nftw(home, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return status;
}
