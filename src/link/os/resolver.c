#include "link/os/resolver.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/thread.h"

#define TCP "tcp://"

enum { LONGEST_RETRY_MS = 100, USE_OLD_ADDRESSES_AFTER_MS = 500, LOOPBACK_NETWORK = 127 };

/* The look-up thread and the resolver each hold a reference, since either may finish first. */
typedef struct lookup {
    atomic_int holders;
    atomic_bool is_done;
    char name[NAME_MAX_SIZE + 1];
    char port[sizeof "65535"];
    int status; /* of getaddrinfo */
    int cause;  /* for EAI_SYSTEM */
    numeric_endpoints_t found;
} lookup_t;

/* False for an endpoint with no port. */
static bool split(const char *endpoint, char name[NAME_MAX_SIZE + 1], const char **port_p)
{
    const char *start = endpoint + strlen(TCP), *colon = strrchr(start, ':');
    if (!colon)
        return false;
    snprintf(name, NAME_MAX_SIZE + 1, "%.*s", (int)(colon - start), start);
    *port_p = colon + 1;
    return true;
}

bool endpoint_has_name(const char *endpoint)
{
    char name[NAME_MAX_SIZE + 1];
    const char *port;
    return split(endpoint, name, &port) && !strpbrk(name, "*[:") && inet_pton(AF_INET, name, &(struct in_addr){0}) != 1;
}

static bool is_loopback(const void *address, int family)
{
    if (family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == LOOPBACK_NETWORK;
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

/* Each address family gets at most half of the places, so that both are tried. */
static void keep_family(lookup_t *self, const struct addrinfo *list, int family)
{
    size_t end = self->found.count + RESOLVER_MOST_ADDRESSES / 2;
    for (; list && self->found.count < end; list = list->ai_next) {
        char number[INET6_ADDRSTRLEN + IF_NAMESIZE];
        if (list->ai_family != family ||
            getnameinfo(list->ai_addr, list->ai_addrlen, number, sizeof number, NULL, 0, NI_NUMERICHOST) != 0)
            continue;
        numeric_endpoint_t *address = &self->found.addresses[self->found.count++];
        snprintf(address->text, sizeof address->text, family == AF_INET ? TCP "%s:%s" : TCP "[%s]:%s", number,
                 self->port);
        address->is_loopback = is_loopback(list->ai_addr, family);
    }
}

static void release(lookup_t *self)
{
    if (self && --self->holders == 0)
        free(self);
}

static void *look_up(void *lookup)
{
    lookup_t *self = lookup;
    struct addrinfo *list;
    self->status = getaddrinfo(self->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    self->cause = errno;
    if (self->status == 0) {
        keep_family(self, list, AF_INET);
        keep_family(self, list, AF_INET6);
        freeaddrinfo(list);
        self->status = self->found.count > 0 ? 0 : EAI_NONAME;
    }
    self->is_done = true;
    release(self);
    return NULL;
}

static zjms_err_t start_lookup(resolver_t *self, const char *endpoint)
{
    lookup_t *lookup = calloc(1, sizeof *lookup);
    if (!lookup)
        return error_no_memory();
    const char *port = "";
    split(endpoint, lookup->name, &port);
    snprintf(lookup->port, sizeof lookup->port, "%s", port);
    lookup->holders = 2;
    zjms_err_t err = thread_start_detached("zjms-resolver", look_up, lookup);
    if (err != ZJMS_OK) {
        free(lookup);
        return err;
    }
    self->lookup = lookup;
    self->started_ms = clock_boot_ms();
    return ZJMS_OK;
}

static zjms_err_t refresh(resolver_t *self, const char *endpoint)
{
    zjms_err_t err = self->lookup ? ZJMS_OK : start_lookup(self, endpoint);
    if (err != ZJMS_OK)
        return err;
    const lookup_t *lookup = self->lookup;
    if (!lookup->is_done)
        return error_set(ZJMS_ETIMEDOUT, "the name server does not answer for %s", lookup->name);
    if (lookup->status == 0)
        self->found = lookup->found;
    else
        err = error_set(ZJMS_ENOTFOUND, "cannot find the address of %s: %s", lookup->name,
                        lookup->status == EAI_SYSTEM ? strerror(lookup->cause) : gai_strerror(lookup->status));
    resolver_free(self);
    return err;
}

zjms_err_t resolver_next(resolver_t *self, const char *endpoint, const numeric_endpoint_t **address_p)
{
    if (!resolver_has_more(self)) {
        zjms_err_t err = refresh(self, endpoint);
        if (self->found.count == 0 ||
            (err == ZJMS_ETIMEDOUT && clock_boot_ms() - self->started_ms < USE_OLD_ADDRESSES_AFTER_MS))
            return err;
        self->next = 0;
    }
    *address_p = &self->found.addresses[self->next++];
    return ZJMS_OK;
}

/* Most answers come at once, so poll often at first and then back off. */
int64_t resolver_retry_ms(const resolver_t *self)
{
    int64_t now_ms = clock_boot_ms();
    return now_ms + MAX(1, MIN((now_ms - self->started_ms) / 4, LONGEST_RETRY_MS));
}

void resolver_free(resolver_t *self)
{
    release(self->lookup);
    self->lookup = NULL;
}
