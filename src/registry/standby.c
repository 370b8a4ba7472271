#include "registry/standby.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "registry/lock.h"
#include "registry/record.h"

/* A publisher cannot parse a subscription of this key, and so sends everything to the dispatcher. */
#define STANDBY_SUBSCRIPTION_KEY "standby"

enum { BACKLOG = 64, ANSWER_TIMEOUT_S = 5 };

static struct sockaddr_un address_in(const home_t *home)
{
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(home, HOME_STANDBY_SOCKET, endpoint);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.107s", endpoint + strlen("ipc://"));
    return address;
}

zjms_err_t standby_listen(const home_t *home, int *fd_p)
{
    struct sockaddr_un address = address_in(home);
    home_remove_file(home, HOME_STANDBY_SOCKET, false);
    *fd_p = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd_p < 0 || bind(*fd_p, (struct sockaddr *)&address, sizeof address) != 0 || listen(*fd_p, BACKLOG) != 0)
        return error_from_errno(errno, "cannot make " HOME_STANDBY_SOCKET " in %s", home->path);
    zjms_err_t err = home_share(home, HOME_STANDBY_SOCKET);
    return err != ZJMS_OK
               ? err
               : record_put(home, REGISTRY_SUBSCRIPTIONS, &(record_t){.key = slice_of(STANDBY_SUBSCRIPTION_KEY)});
}

void standby_close(const home_t *home, int fd)
{
    unlinkat(home->fd, HOME_STANDBY_SOCKET, 0);
    if (fd >= 0)
        close(fd);
}

bool home_has_standby(const home_t *home)
{
    return fstatat(home->fd, HOME_STANDBY_SOCKET, &(struct stat){0}, 0) == 0 && dispatcher_is_running(home);
}

zjms_err_t standby_explain(const home_t *home)
{
    return error_set(ZJMS_ENODISPATCHER,
                     "the dispatcher of %s is a standby, because another is active or its database is away; "
                     "'zjms-admin status' says which, and a program whose url lists both follows the active one",
                     home->path);
}

zjms_err_t standby_ask_status(const home_t *home, buffer_t *rows)
{
    struct sockaddr_un address = address_in(home);
    const struct timeval timeout = {.tv_sec = ANSWER_TIMEOUT_S};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ssize_t size = -1;
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
        connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        for (char part[4096]; (size = read(fd, part, sizeof part)) > 0;)
            buffer_append(rows, part, (size_t)size);
    if (fd >= 0)
        close(fd);
    if (size < 0 || rows->size == 0)
        return error_set(ZJMS_ENODISPATCHER, "the standby dispatcher of %s does not answer", home->path);
    return rows->failed ? error_no_memory() : ZJMS_OK;
}
