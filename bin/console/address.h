/* HOST:PORT, as --listen and the Host header write it, and the socket that the console listens on. */
#ifndef CONSOLE_ADDRESS_H
#define CONSOLE_ADDRESS_H

#include "base/error.h"
#include "base/slice.h"

enum { ADDRESS_HOST_SIZE = 256, ADDRESS_NO_PORT = -1 };

typedef struct {
    char host[ADDRESS_HOST_SIZE]; /* in lower case, and an IPv6 address without its brackets */
    int port;
} address_t;

/* The port may be left out. */
bool address_parse(slice_t text, address_t *self);
bool address_is_numeric(const address_t *self);

typedef struct {
    int fd;
    bool is_loopback;
    bool is_wildcard;
    int port;
} listener_t;

/* Port 0 takes any free one. Without `has_tls`, only a loopback address is accepted. */
zjms_err_t address_listen(const address_t *self, bool has_tls, listener_t *listener);

#endif
