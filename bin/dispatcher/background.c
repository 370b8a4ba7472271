#include "dispatcher/background.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/libc.h"
#include "base/log.h"
#include "dispatcher/dispatcher.h"
#include "registry/home.h"

/* The child sends its parent one failure_t, which fits in one atomic write. */
static void report(int *fd_p, zjms_err_t err)
{
    failure_t outcome = {0};
    error_save(&outcome, err);
    if (write(*fd_p, &outcome, sizeof outcome) < 0)
        log_warning("the process that started this one has gone");
    close(*fd_p);
    *fd_p = -1;
}

static void report_ready(void *fd_p)
{
    report(fd_p, ZJMS_OK);
}

/* A daemon that kept an inherited pipe open would leave its reader waiting for ever. */
static void close_inherited(int kept_fd)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != kept_fd && fd != dirfd(listing))
            close(fd);
    }
    closedir(listing);
}

static zjms_err_t log_to_file(const settings_t *settings)
{
    home_t *home;
    int fd;
    zjms_err_t err = home_open(settings->home, &home);
    if (err == ZJMS_OK)
        err = home_open_file(home, HOME_DISPATCHER_LOG, O_WRONLY | O_CREAT | O_APPEND, &fd);
    if (err == ZJMS_OK) {
        dup2(fd, STDERR_FILENO);
        close(fd);
    }
    home_destroy(&home);
    return err;
}

static zjms_err_t leave_parent(const settings_t *settings, background_t manner, pid_t parent, int report_fd)
{
    close_inherited(report_fd);
    int null_fd = open("/dev/null", O_RDWR);
    /* libpq opens its password file and certificates at each connection, relative to the working directory. */
    if (null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 || dup2(null_fd, STDOUT_FILENO) < 0 || setsid() < 0 ||
        (!settings->store && chdir("/") != 0))
        return error_from_errno(errno, "cannot go to the background");
    close(null_fd);
    if (manner == BACKGROUND_DETACHED)
        return log_to_file(settings);
    log_set_threshold(LOG_LEVEL_WARNING);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    return getppid() == parent ? ZJMS_OK : error_set(ZJMS_ECLOSED, "the process that started this one has gone");
}

static _Noreturn void run_child(const settings_t *settings, background_t manner, pid_t parent, int report_fd)
{
    zjms_err_t err = leave_parent(settings, manner, parent, report_fd);
    if (err == ZJMS_OK)
        err = dispatcher_run(settings, report_ready, &report_fd);
    if (err != ZJMS_OK && report_fd >= 0)
        report(&report_fd, err);
    else if (err != ZJMS_OK)
        log_error("%s", zjms_error_detail());
    exit(exit_status_of(err));
}

zjms_err_t background_start(const settings_t *settings, background_t manner, pid_t *pid_p)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(errno, "cannot make a pipe");
    pid_t parent = getpid();
    *pid_p = fork();
    if (*pid_p == 0)
        run_child(settings, manner, parent, ends[1]);
    zjms_err_t err = *pid_p < 0 ? error_from_errno(errno, "cannot start a process") : ZJMS_OK;
    close(ends[1]);
    failure_t outcome;
    if (err == ZJMS_OK && TEMP_FAILURE_RETRY(read(ends[0], &outcome, sizeof outcome)) == sizeof outcome)
        err = error_restore(&outcome);
    else if (err == ZJMS_OK)
        err = error_set(ZJMS_EIO, "the dispatcher ended before it was ready; run it in the foreground to see why");
    close(ends[0]);
    if (err != ZJMS_OK && *pid_p > 0)
        waitpid(*pid_p, NULL, 0);
    return err;
}
