#include "link/os/tcp_probe.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/os/resolver.h"

int tcp_probe_start(const char *endpoint)
{
    const char *start = endpoint + strlen("tcp://"), *colon = strrchr(endpoint, ':');
    int bracket = *start == '[';
    numeric_endpoint_t host;
    snprintf(host.text, sizeof host.text, "%.*s", (int)(colon - start) - 2 * bracket, start + bracket);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *address;
    if (getaddrinfo(host.text, colon + 1, &hints, &address) != 0)
        return -1;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        tcp_probe_finish(&fd);
    freeaddrinfo(address);
    return fd;
}

bool tcp_probe_finish(int *fd_p)
{
    if (*fd_p < 0)
        return false;
    ssize_t size = recv(*fd_p, &(char){0}, 1, 0);
    bool has_ended = size == 0 || (size < 0 && errno != EAGAIN);
    close(*fd_p);
    *fd_p = -1;
    return has_ended;
}
