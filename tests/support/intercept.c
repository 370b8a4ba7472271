#include "support/intercept.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buffer.h"
#include "registry/home.h"
#include "support/hosts.h"
#include "support/relay.h"

#define MOVED_SOCKET "intercepted.sock"

enum { MAX_LINKS = 64, POLL_MS = 10 };

/* A descriptor is -1 once it is closed. */
typedef struct {
    int client_fd;
    int dispatcher_fd;
    bool holds_requests;
    bool loses_replies;
    buffer_t held;
} link_t;

struct intercept {
    pthread_t thread;
    pthread_mutex_t lock;
    atomic_bool stopping;
    int home_fd;
    int client_port; /* 0 unless the clients come over the network */
    int listening_fd;
    link_t links[MAX_LINKS];
    size_t link_count;
};

static struct sockaddr_un address_of(const intercept_t *self, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", self->home_fd, name);
    return address;
}

static void close_end(int *fd_p)
{
    if (*fd_p >= 0) {
        shutdown(*fd_p, SHUT_RDWR);
        close(*fd_p);
    }
    *fd_p = -1;
}

static void cut_link(link_t *link)
{
    close_end(&link->client_fd);
    if (!link->holds_requests)
        close_end(&link->dispatcher_fd);
}

static bool dial_home(const intercept_t *self, const link_t *link)
{
    struct sockaddr_un address = address_of(self, MOVED_SOCKET);
    return connect(link->dispatcher_fd, (struct sockaddr *)&address, sizeof address) == 0;
}

static bool dial_client_port(const intercept_t *self, const link_t *link)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)self->client_port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    setsockopt(link->client_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(link->dispatcher_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(link->dispatcher_fd, (struct sockaddr *)&address, sizeof address) == 0;
}

static void accept_client(intercept_t *self)
{
    int client_fd = accept4(self->listening_fd, NULL, NULL, SOCK_CLOEXEC);
    if (client_fd < 0)
        return;
    link_t *link = self->links;
    while (link < self->links + self->link_count && (link->client_fd >= 0 || link->dispatcher_fd >= 0))
        link++;
    ck_assert_int_lt(link - self->links, MAX_LINKS);
    self->link_count += link == self->links + self->link_count;
    buffer_free(&link->held);
    *link = (link_t){.client_fd = client_fd,
                     .dispatcher_fd = socket(self->client_port ? AF_INET : AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (!(self->client_port ? dial_client_port(self, link) : dial_home(self, link)))
        cut_link(link);
}

static void carry(link_t *link)
{
    char bytes[16384];
    ssize_t size = recv(link->client_fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        cut_link(link);
    else if (size > 0 && link->holds_requests)
        buffer_append(&link->held, bytes, (size_t)size);
    else if (size > 0)
        send(link->dispatcher_fd, bytes, (size_t)size, MSG_NOSIGNAL);

    size = recv(link->dispatcher_fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno == ECONNRESET)) {
        link->holds_requests = false;
        cut_link(link);
    } else if (size > 0 && !link->loses_replies) {
        send(link->client_fd, bytes, (size_t)size, MSG_NOSIGNAL);
    }
}

static void *run(void *object)
{
    intercept_t *self = object;
    while (!self->stopping) {
        struct pollfd watched[1 + 2 * MAX_LINKS] = {{.fd = self->listening_fd, .events = POLLIN}};
        nfds_t count = 1;
        pthread_mutex_lock(&self->lock);
        accept_client(self);
        for (link_t *link = self->links; link < self->links + self->link_count; link++) {
            carry(link);
            watched[count++] = (struct pollfd){.fd = link->client_fd, .events = POLLIN};
            watched[count++] = (struct pollfd){.fd = link->dispatcher_fd, .events = POLLIN};
        }
        pthread_mutex_unlock(&self->lock);
        poll(watched, count, POLL_MS);
    }
    return NULL;
}

static void destroy(void *object)
{
    intercept_t *self = object;
    self->stopping = true;
    pthread_join(self->thread, NULL);
    for (link_t *link = self->links; link < self->links + self->link_count; link++) {
        link->holds_requests = false;
        cut_link(link);
        buffer_free(&link->held);
    }
    close(self->listening_fd);
    close(self->home_fd);
    free(self);
}

static void bind_own_port(intercept_t *self)
{
    int port;
    self->client_port = client_port_of(SENDING_SIDE);
    ck_assert_int_ge(self->listening_fd = port_reserve(&port), 0);
    ck_assert_int_eq(fcntl(self->listening_fd, F_SETFL, O_NONBLOCK), 0);
    for (side_t side = 0; side < (hosts_are_one() ? SIDES : 1); side++)
        hosts_set_url(side, test_format("tcp://127.0.0.1:%d", port));
}

static void bind_in_home(intercept_t *self)
{
    self->listening_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = address_of(self, HOME_DISPATCHER_SOCKET);
    ck_assert_int_eq(renameat(self->home_fd, HOME_DISPATCHER_SOCKET, self->home_fd, MOVED_SOCKET), 0);
    ck_assert_int_eq(bind(self->listening_fd, (struct sockaddr *)&address, sizeof address), 0);
    /* Frames in shared memory would pass it by. */
    unlinkat(self->home_fd, HOME_DISPATCHER_OFFERS, 0);
}

intercept_t *intercept_start(const test_home_t *home)
{
    intercept_t *self = calloc(1, sizeof *self);
    ck_assert_ptr_nonnull(self);
    pthread_mutex_init(&self->lock, NULL);
    self->home_fd = open(test_home_path(home), O_PATH | O_CLOEXEC);
    if (hosts_use_network())
        bind_own_port(self);
    else
        bind_in_home(self);
    ck_assert_int_eq(listen(self->listening_fd, MAX_LINKS), 0);
    ck_assert_int_eq(pthread_create(&self->thread, NULL, run, self), 0);
    test_defer(destroy, self);
    return self;
}

static void each_link(intercept_t *self, void (*change)(link_t *link))
{
    pthread_mutex_lock(&self->lock);
    for (link_t *link = self->links; link < self->links + self->link_count; link++)
        change(link);
    pthread_mutex_unlock(&self->lock);
}

static void hold_requests(link_t *link)
{
    link->holds_requests = link->dispatcher_fd >= 0;
}

static void lose_replies(link_t *link)
{
    link->loses_replies = true;
}

static void release(link_t *link)
{
    if (!link->holds_requests)
        return;
    ck_assert_int_lt(link->client_fd, 0);
    send(link->dispatcher_fd, link->held.data, link->held.size, MSG_NOSIGNAL);
    shutdown(link->dispatcher_fd, SHUT_WR);
}

void intercept_hold_requests(intercept_t *self)
{
    each_link(self, hold_requests);
}

void intercept_lose_replies(intercept_t *self)
{
    each_link(self, lose_replies);
}

void intercept_cut(intercept_t *self)
{
    each_link(self, cut_link);
}

/* What was released still counts, until the dispatcher reads to the end and closes the link. */
size_t intercept_held_size(intercept_t *self)
{
    size_t size = 0;
    pthread_mutex_lock(&self->lock);
    for (const link_t *link = self->links; link < self->links + self->link_count; link++)
        size += link->holds_requests ? link->held.size : 0;
    pthread_mutex_unlock(&self->lock);
    return size;
}

void intercept_release(intercept_t *self)
{
    each_link(self, release);
    WAIT_UNTIL(intercept_held_size(self) == 0);
}
