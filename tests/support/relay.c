#include "support/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    int from;
    int to;
} direction_t;

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static bool enable(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

static int open_socket(void)
{
    return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

int port_reserve(int *port_p)
{
    struct sockaddr_in address = loopback(0);
    int fd = open_socket();
    if (fd < 0)
        return -1;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || !enable(fd, SOL_SOCKET, SO_REUSEADDR) ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0) {
        close(fd);
        return -1;
    }
    *port_p = ntohs(address.sin_port);
    return fd;
}

/* A send that is waiting when the process is stopped returns early, and that must not end the link. */
static bool send_all(int fd, const char *bytes, ssize_t size)
{
    for (ssize_t sent; size > 0; bytes += sent, size -= sent)
        if ((sent = send(fd, bytes, (size_t)size, MSG_NOSIGNAL)) < 0)
            return false;
    return true;
}

/* Copy until either end fails, and then end the other direction too. */
static void *copy_direction(void *argument)
{
    const direction_t *direction = argument;
    char bytes[32768];
    ssize_t size;
    while ((size = read(direction->from, bytes, sizeof bytes)) > 0 && send_all(direction->to, bytes, size))
        continue;
    shutdown(direction->from, SHUT_RDWR);
    shutdown(direction->to, SHUT_RDWR);
    return NULL;
}

static void *carry_link(void *argument)
{
    direction_t *onward = argument, back = {onward->to, onward->from};
    pthread_t thread;
    if (pthread_create(&thread, NULL, copy_direction, &back) == 0) {
        copy_direction(onward);
        pthread_join(thread, NULL);
    }
    close(onward->from);
    close(onward->to);
    free(onward);
    return NULL;
}

static void pass_on(int caller, int target_port)
{
    struct sockaddr_in address = loopback(target_port);
    int target = open_socket();
    direction_t *onward = malloc(sizeof *onward);
    if (onward && target >= 0 && connect(target, (struct sockaddr *)&address, sizeof address) == 0 &&
        enable(caller, IPPROTO_TCP, TCP_NODELAY) && enable(target, IPPROTO_TCP, TCP_NODELAY)) {
        *onward = (direction_t){caller, target};
        pthread_t thread;
        if (pthread_create(&thread, NULL, carry_link, onward) == 0) {
            pthread_detach(thread);
            return;
        }
    }
    free(onward);
    close(caller);
    if (target >= 0)
        close(target);
}

void relay_run(int port, int target_port)
{
    struct sockaddr_in address = loopback(port);
    int fd = open_socket();
    if (fd < 0)
        return;
    if (enable(fd, SOL_SOCKET, SO_REUSEADDR) && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        for (int caller; (caller = accept4(fd, NULL, NULL, SOCK_CLOEXEC)) >= 0 || errno == ECONNABORTED;)
            if (caller >= 0)
                pass_on(caller, target_port);
    close(fd);
}
