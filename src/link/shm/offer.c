#include "link/shm/offer.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/list.h"
#include "link/os/headroom.h"
#include "registry/lock.h"

enum { MOST_UNCLAIMED = 256 };

typedef struct {
    list_t link;
    offer_token_t token;
    size_t count;
    int fds[OFFER_MOST_FDS];
} offer_t;

struct offer_port {
    const home_t *home;
    int fd;
    list_t unclaimed; /* read from the socket while looking for another, oldest first */
    size_t unclaimed_count;
};

typedef struct {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(OFFER_MOST_FDS * sizeof(int))];
} control_t;

offer_token_t offer_token_new(uid128_t connection)
{
    static _Atomic uint32_t made;
    return (offer_token_t){connection, ++made};
}

/* The kernel uses the lowest free number first, so a new descriptor shows how many are open. */
static bool is_plentiful(int fd)
{
    return fd >= 0 && fd < descriptor_limit() / 4;
}

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

bool offer_is_affordable(void)
{
    int fd = open_socket();
    offer_close_fds(&fd, 1);
    return is_plentiful(fd);
}

void offer_close_fds(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static struct sockaddr_un address_of(const home_t *home, const char *name)
{
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(home, name, endpoint);
    const char *path = endpoint + strlen("ipc://");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    return address;
}

bool offer_send(const home_t *home, const char *port_name, offer_token_t token, const int *fds, size_t count)
{
    struct sockaddr_un address = address_of(home, port_name);
    control_t control = {0};
    struct msghdr message = {.msg_name = &address,
                             .msg_namelen = sizeof address,
                             .msg_iov = &(struct iovec){&token, sizeof token},
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = CMSG_SPACE(count * sizeof *fds)};
    struct cmsghdr *rights = (struct cmsghdr *)(void *)control.bytes;
    rights->cmsg_len = CMSG_LEN(count * sizeof *fds);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), fds, count * sizeof *fds);
    int fd = open_socket();
    bool is_sent = fd >= 0 && sendmsg(fd, &message, MSG_NOSIGNAL) >= 0;
    offer_close_fds(&fd, 1);
    return is_sent;
}

offer_port_t *offer_port_open(const home_t *home, const char *name)
{
    offer_port_t *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (offer_port_t){.home = home, .fd = open_socket()};
    list_init(&self->unclaimed);
    struct sockaddr_un address = address_of(home, name);
    unlinkat(home->fd, name, 0);
    failure_t own;
    error_save(&own, ZJMS_EIO);
    if (!is_plentiful(self->fd) || bind(self->fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        home_share(home, name) != ZJMS_OK)
        offer_port_close(&self);
    error_restore(&own);
    return self;
}

static void forget(offer_port_t *self, offer_t *offer)
{
    list_remove(&offer->link);
    self->unclaimed_count--;
    free(offer);
}

static void discard(offer_port_t *self, offer_t *offer)
{
    offer_close_fds(offer->fds, offer->count);
    forget(self, offer);
}

/* Move the next datagram to the unclaimed offers, or drop it if it cannot be kept. False if there was none. */
static bool receive(offer_port_t *self)
{
    offer_t received = {0};
    control_t control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&received.token, sizeof received.token},
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control.bytes};
    ssize_t size = recvmsg(self->fd, &message, MSG_CMSG_CLOEXEC);
    if (size < 0)
        return false;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
        return true;
    received.count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(received.fds, CMSG_DATA(rights), received.count * sizeof(int));
    bool is_usable = size == sizeof received.token && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) &&
                     received.count > 0 && headroom_is_left();
    offer_t *offer = is_usable ? malloc(sizeof *offer) : NULL;
    if (!offer) {
        offer_close_fds(received.fds, received.count);
        return true;
    }
    *offer = received;
    list_append(&self->unclaimed, &offer->link);
    if (++self->unclaimed_count > MOST_UNCLAIMED)
        discard(self, LIST_FRONT(&self->unclaimed, offer_t, link));
    return true;
}

static offer_t *find(offer_port_t *self, offer_token_t token)
{
    LIST_EACH (offer_t, offer, &self->unclaimed, link)
        if (offer->token.number == token.number && uid_equals(offer->token.connection, token.connection))
            return offer;
    return NULL;
}

bool offer_claim(offer_port_t *self, offer_token_t token, int *fds, size_t count)
{
    offer_t *offer = NULL;
    while (self && !(offer = find(self, token)) && receive(self))
        continue;
    if (!offer)
        return false;
    if (offer->count != count) {
        discard(self, offer);
        return false;
    }
    memcpy(fds, offer->fds, count * sizeof *fds);
    forget(self, offer);
    return true;
}

void offer_port_sweep(offer_port_t *self)
{
    if (!self)
        return;
    while (receive(self))
        continue;
    LIST_EACH (offer_t, offer, &self->unclaimed, link)
        if (!connection_is_alive(self->home, offer->token.connection))
            discard(self, offer);
}

void offer_port_close(offer_port_t **self_p)
{
    offer_port_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    LIST_EACH (offer_t, offer, &self->unclaimed, link)
        discard(self, offer);
    offer_close_fds(&self->fd, 1);
    free(self);
}
