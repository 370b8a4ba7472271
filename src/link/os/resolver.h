/*
 * Looks host names up on a separate thread. libzmq would look them up on its I/O thread, where a silent name server
 * stops every link, and in one address family only. So libzmq gets only numeric addresses.
 *
 * A resolver needs no mutex, and belongs to one thread at a time.
 */
#ifndef LINK_OS_RESOLVER_H
#define LINK_OS_RESOLVER_H

#include <net/if.h>
#include <netinet/in.h>

#include "base/error.h"

enum { RESOLVER_MOST_ADDRESSES = 8 };

typedef struct {
    char text[sizeof "tcp://[%]:65535" + INET6_ADDRSTRLEN + IF_NAMESIZE];
    bool is_loopback;
} numeric_endpoint_t;

/* IPv4 comes before IPv6. */
typedef struct {
    numeric_endpoint_t addresses[RESOLVER_MOST_ADDRESSES];
    size_t count;
} numeric_endpoints_t;

/* It starts as all zeros, and serves one endpoint. */
typedef struct {
    struct lookup *lookup; /* in progress, or NULL */
    int64_t started_ms;    /* when that look-up began */
    numeric_endpoints_t found;
    size_t next; /* the index in `found` to try next */
} resolver_t;

/* Whether the ADDRESS of tcp://ADDRESS:PORT is a name, and neither a number nor a wildcard. */
bool endpoint_has_name(const char *endpoint);

/*
 * Give the next address to try, and look the name up again once all have been given. The last known addresses are used
 * while the name server fails or is silent. It never blocks: on ZJMS_ETIMEDOUT, call again at resolver_retry_ms.
 * ZJMS_ENOTFOUND names the cause.
 */
zjms_err_t resolver_next(resolver_t *self, const char *endpoint, const numeric_endpoint_t **address_p);
int64_t resolver_retry_ms(const resolver_t *self);
/* It does not wait for a lookup. */
void resolver_free(resolver_t *self);

static inline bool resolver_has_more(const resolver_t *self)
{
    return self->next < self->found.count;
}

#endif
