#include "dispatcher/control.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <zjms.h>

#include "base/clock.h"
#include "base/libc.h"
#include "base/numbers.h"
#include "base/scan.h"
#include "client/api/admin.h"
#include "client/util/factory.h"
#include "registry/lock.h"

/* Headers from before Linux 5.3 lack it. System calls that are this new have one order on every architecture. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open (SYS_pidfd_send_signal + 10)
#endif
#include "registry/standby.h"

enum { SOCKET_TIMEOUT_MS = 10000, LOOK_EVERY_US = 2000, PATIENCE_MS = 10000 };

/*
 * The kernel says which process listens on the home's socket. A pid file could be stale, or from another container.
 * Gives -1 if none listens, and 0 if it is in a pid namespace that cannot be seen from here.
 */
static pid_t find_listener(const home_t *home)
{
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(home, home_has_standby(home) ? HOME_STANDBY_SOCKET : HOME_DISPATCHER_SOCKET, endpoint);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.107s", endpoint + strlen("ipc://"));
    struct ucred listener;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_found = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &(socklen_t){sizeof listener}) == 0;
    if (fd >= 0)
        close(fd);
    return is_found ? listener.pid : -1;
}

static zjms_err_t refuse_absent(const char *home_path)
{
    return error_set(ZJMS_ENODISPATCHER, "no dispatcher runs in %s", home_path);
}

/* A dispatcher has no socket for a moment as it starts and as it stops. A pidfd cannot come to mean another process. */
static zjms_err_t open_process(const home_t *home, pid_t *pid_p, int *pidfd_p)
{
    for (int64_t deadline_ms = clock_boot_ms() + SOCKET_TIMEOUT_MS; clock_boot_ms() < deadline_ms;) {
        *pid_p = find_listener(home);
        if (*pid_p < 0 && !dispatcher_is_running(home))
            return refuse_absent(home->path);
        if (*pid_p == 0)
            return error_set(ZJMS_ESECURITY, "the dispatcher of %s runs in another container; stop it from there",
                             home->path);
        *pidfd_p = *pid_p > 0 ? (int)syscall(SYS_pidfd_open, *pid_p, 0) : -1;
        if (*pid_p > 0 && *pidfd_p < 0 && errno != ESRCH)
            return error_from_errno(errno, "cannot watch the dispatcher, process %d", (int)*pid_p);
        if (*pidfd_p >= 0 && find_listener(home) == *pid_p)
            return ZJMS_OK;
        if (*pidfd_p >= 0)
            close(*pidfd_p);
        usleep(LOOK_EVERY_US);
    }
    return error_set(ZJMS_ETIMEDOUT,
                     "a dispatcher runs in %s, but cannot be reached at " HOME_DISPATCHER_SOCKET
                     "; send SIGTERM to the process that " HOME_DISPATCHER_PID " names",
                     home->path);
}

static zjms_err_t stop_process(pid_t pid, int pidfd)
{
    if (syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0) != 0 && errno != ESRCH)
        return error_from_errno(errno, "cannot stop the dispatcher, process %d (run this as its user)", (int)pid);
    syscall(SYS_pidfd_send_signal, pidfd, SIGCONT, NULL, 0);
    struct pollfd end = {.fd = pidfd, .events = POLLIN};
    int ready;
    for (int timeout_ms = PATIENCE_MS; (ready = (int)TEMP_FAILURE_RETRY(poll(&end, 1, timeout_ms))) == 0;
         timeout_ms = -1)
        tool_say("still waiting for process %d, which stops once its store is safe", (int)pid);
    return ready > 0 ? ZJMS_OK : error_from_errno(errno, "cannot wait for the dispatcher, process %d", (int)pid);
}

zjms_err_t control_stop(const char *home_path)
{
    /* Opening a home would make it. */
    if (access(home_path, F_OK) != 0 && errno == ENOENT)
        return refuse_absent(home_path);
    home_t *home;
    pid_t pid = 0;
    int pidfd = -1;
    zjms_err_t err = home_open(home_path, &home);
    if (err == ZJMS_OK)
        err = open_process(home, &pid, &pidfd);
    if (err == ZJMS_OK) {
        err = stop_process(pid, pidfd);
        close(pidfd);
    }
    home_destroy(&home);
    return err;
}

static void print_changes(slice_t rows)
{
    static const char *const names[] = {"key", "old", "new", "effect"};
    scan_t scan = scan_of(rows);
    for (uint32_t row = scan_array(&scan); row > 0 && !scan.failed; row--) {
        slice_t values[COUNT_OF(names)] = {0};
        for (uint32_t column = scan_map(&scan); column > 0 && !scan.failed; column--) {
            slice_t name = scan_str(&scan), value = scan_str(&scan);
            for (size_t i = 0; i < COUNT_OF(names); i++)
                if (slice_is(name, names[i]))
                    values[i] = value;
        }
        printf("%.*s: %.*s -> %.*s (%.*s)\n", SLICE_ARGS(values[0]), SLICE_ARGS(values[1]), SLICE_ARGS(values[2]),
               SLICE_ARGS(values[3]));
    }
}

/* A standby takes no requests, so the file is checked here, and its log says what changed. */
static zjms_err_t reload_standby(const char *home_path, bool *is_standby)
{
    home_t *home = NULL;
    const settings_t *settings = NULL;
    pid_t pid = 0;
    int pidfd = -1;
    *is_standby = access(home_path, F_OK) == 0 && home_open(home_path, &home) == ZJMS_OK && home_has_standby(home);
    zjms_err_t err = *is_standby ? settings_load_for(SETTINGS_FOR_DISPATCHER, &settings) : ZJMS_OK;
    if (*is_standby && err == ZJMS_OK && (err = open_process(home, &pid, &pidfd)) == ZJMS_OK) {
        if (syscall(SYS_pidfd_send_signal, pidfd, SIGHUP, NULL, 0) != 0)
            err = error_from_errno(errno, "cannot signal the standby, process %d (run this as its user)", (int)pid);
        close(pidfd);
    }
    settings_destroy(&settings);
    home_destroy(&home);
    return err;
}

/* A request, unlike SIGHUP, has an answer. The dispatcher reports a mistake in the file, so it is ignored here. */
zjms_err_t control_reload(void)
{
    const settings_t *settings = NULL;
    zjms_factory_t *factory = NULL;
    zjms_connection_t *connection = NULL;
    buffer_t rows = {0};
    /* It is this home's dispatcher that is meant, wherever the home's programs connect. */
    zjms_err_t err = setenv("ZJMS_URL", "none", 1) == 0 ? settings_load_for(SETTINGS_FOR_ADMINISTRATOR, &settings)
                                                        : error_no_memory();
    bool is_standby = false;
    if (err == ZJMS_OK)
        err = reload_standby(settings->home, &is_standby);
    if (is_standby) {
        settings_destroy(&settings);
        return err;
    }
    if (err == ZJMS_OK)
        err = factory_new(settings, &factory);
    if (err == ZJMS_OK)
        err = zjms_connection_new(factory, &connection);
    if (err == ZJMS_OK)
        err = admin_check_dispatcher(connection);
    if (err == ZJMS_OK)
        err = admin_request(connection, "config.reload", (slice_t){0}, &rows);
    if (err == ZJMS_OK)
        print_changes(buffer_slice(&rows));
    failure_t outcome;
    error_save(&outcome, err);
    buffer_free(&rows);
    zjms_connection_destroy(&connection);
    zjms_factory_destroy(&factory);
    settings_destroy(&settings);
    return error_restore(&outcome);
}
