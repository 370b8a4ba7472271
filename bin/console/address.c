#include "console/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { MAX_PORT_DIGITS = 5 };

static bool parse_port(slice_t text, int *port)
{
    *port = 0;
    if (text.size == 0 || text.size > MAX_PORT_DIGITS)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!slice_has_at(text, i, DIGITS))
            return false;
        *port = *port * 10 + (text.data[i] - '0');
    }
    return *port <= UINT16_MAX;
}

bool address_parse(slice_t text, address_t *self)
{
    *self = (address_t){.port = ADDRESS_NO_PORT};
    bool has_brackets = slice_has_at(text, 0, "[");
    size_t at = has_brackets;
    size_t size = 0;
    while (size < ADDRESS_HOST_SIZE - 1 &&
           slice_has_at(text, at, has_brackets ? DIGITS LETTERS ":." : DIGITS LETTERS "-_."))
        self->host[size++] = (char)tolower((unsigned char)text.data[at++]);
    struct in6_addr parsed;
    if (size == 0 ||
        (has_brackets && (!slice_has_at(text, at++, "]") || inet_pton(AF_INET6, self->host, &parsed) != 1)))
        return false;
    return at == text.size || (slice_has_at(text, at, ":") && parse_port(slice_after(text, at + 1), &self->port));
}

bool address_is_numeric(const address_t *self)
{
    struct in6_addr parsed;
    return inet_pton(AF_INET, self->host, &parsed) == 1 || inet_pton(AF_INET6, self->host, &parsed) == 1;
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address_t;

static void describe(const socket_address_t *address, listener_t *listener)
{
    bool is_v4 = address->any.sa_family == AF_INET;
    listener->is_loopback = is_v4 ? ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                                  : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    listener->is_wildcard =
        is_v4 ? address->v4.sin_addr.s_addr == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
    listener->port = ntohs(is_v4 ? address->v4.sin_port : address->v6.sin6_port);
}

static zjms_err_t resolve(const address_t *self, socket_address_t *address, socklen_t *size)
{
    char port[16];
    struct addrinfo *found;
    snprintf(port, sizeof port, "%d", self->port);
    int result = getaddrinfo(self->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result != 0)
        return error_set(ZJMS_EINVAL, "cannot listen on %s: %s", self->host, gai_strerror(result));
    *size = found->ai_addrlen;
    memcpy(address, found->ai_addr, *size);
    freeaddrinfo(found);
    return ZJMS_OK;
}

zjms_err_t address_listen(const address_t *self, bool has_tls, listener_t *listener)
{
    socket_address_t address = {0};
    socklen_t size = 0;
    zjms_err_t err = resolve(self, &address, &size);
    if (err != ZJMS_OK)
        return err;
    describe(&address, listener);
    if (!listener->is_loopback && !has_tls)
        return error_set(ZJMS_EINVAL,
                         "%s is not a loopback address, so passwords and messages would cross the network; give "
                         "--tls-cert and --tls-key, or reach the console through ssh -L",
                         self->host);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, &address.any, size) != 0 || listen(fd, SOMAXCONN) != 0 || getsockname(fd, &address.any, &size) != 0) {
        err = error_from_errno(errno, "cannot listen on port %d of %s (--listen chooses another)", self->port,
                               self->host);
        if (fd >= 0)
            close(fd);
        return err;
    }
    describe(&address, listener);
    listener->fd = fd;
    return ZJMS_OK;
}
