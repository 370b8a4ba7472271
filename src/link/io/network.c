#include "link/io/network.h"

#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "link/io/reactor_state.h"
#include "link/os/resolver.h"
#include "link/os/zmq_runtime.h"

#define TCP "tcp://"

enum {
    CONNECT_TIMEOUT_MS = 3000,
    LONGEST_REDIAL_MS = 500,
    /* A look-up gets this long even if `connect_timeout` is shorter. */
    SHORTEST_LOOKUP_MS = 1000,
    /* This stops an outsider from holding a descriptor. A publisher whose handshake times out just dials again. */
    HANDSHAKE_TIMEOUT_MS = 10000,
    KEEPALIVE_IDLE_S = 10,
    KEEPALIVE_INTERVAL_S = 2,
    KEEPALIVE_COUNT = 3,
    /* This is long enough for a TOPIC_BYE to be sent. */
    LINGER_MS = 100,
};

typedef struct {
    char text[NAME_MAX_SIZE + 1];
} host_t;

/* The ADDRESS of a valid tcp://ADDRESS:PORT. */
static host_t host_of(const char *address)
{
    host_t host;
    const char *start = address + strlen(TCP);
    snprintf(host.text, sizeof host.text, "%.*s", (int)(strrchr(address, ':') - start), start);
    return host;
}

static zjms_err_t await_addresses(resolver_t *resolver, const settings_t *settings, reactor_t *reactor)
{
    int64_t deadline_ms = time_after(clock_boot_ms(), MAX(settings->connect_timeout_ms, SHORTEST_LOOKUP_MS));
    if (settings->connect_timeout_ms < 0)
        deadline_ms = NEVER;
    const numeric_endpoint_t *first;
    zjms_err_t err;
    while ((err = resolver_next(resolver, settings->listen, &first)) == ZJMS_ETIMEDOUT &&
           clock_boot_ms() < deadline_ms) {
        if (reactor)
            reactor_wait(reactor, &(condition_t){0}, NULL, resolver_retry_ms(resolver));
        else
            poll(NULL, 0, (int)time_left_ms(resolver_retry_ms(resolver)));
    }
    resolver_free(resolver);
    return err == ZJMS_OK ? ZJMS_OK : error_set(ZJMS_EIO, "listen: %s", zjms_error_detail());
}

/* Matches names such as localhost, a.localhost, localhost.localdomain and ip6-loopback. */
static bool means_loopback(const char *name)
{
    return strcasestr(name, "localhost") || strcasestr(name, "loopback");
}

/* libzmq binds numbers and interfaces, but not host names. */
zjms_err_t network_resolve_listen(const settings_t *settings, reactor_t *reactor, char endpoint[NETWORK_ENDPOINT_SIZE])
{
    host_t host = host_of(settings->listen);
    snprintf(endpoint, NETWORK_ENDPOINT_SIZE, "%s", settings->listen);
    if (!endpoint_has_name(settings->listen) || if_nametoindex(host.text) != 0)
        return ZJMS_OK;
    resolver_t resolver = {0};
    zjms_err_t err = await_addresses(&resolver, settings, reactor);
    if (err != ZJMS_OK)
        return err;
    const numeric_endpoint_t *addresses = resolver.found.addresses;
    for (size_t i = 0; i < resolver.found.count; i++)
        if (!addresses[i].is_loopback || means_loopback(host.text)) {
            snprintf(endpoint, NETWORK_ENDPOINT_SIZE, "%s", addresses[i].text);
            return ZJMS_OK;
        }
    return error_set(ZJMS_ECONFIG,
                     "listen: on this machine %s is the loopback address %s (see /etc/hosts), which no other host can "
                     "reach; write the machine's address, an interface or *, or 127.0.0.1 if loopback is meant",
                     host.text, host_of(addresses[0].text).text);
}

static host_t host_to_advertise(const settings_t *settings, host_t bound)
{
    bool is_given = settings->advertise && strcmp(settings->advertise, settings->listen) != 0;
    host_t host = is_given ? host_of(settings->advertise) : bound;
    const slice_t text = slice_of(host.text);
    if (slice_is(text, "*") || slice_is(text, "0.0.0.0") || slice_is(text, "[::]"))
        gethostname(host.text, sizeof host.text - 1);
    return host;
}

static void prepare_for_tcp(reactor_socket_t *socket, const char *address)
{
    socket_set_option(socket, ZMQ_IPV6, strchr(address, '[') != NULL);
    socket_set_option(socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_TIMEOUT_MS);
    socket_set_option(socket, ZMQ_TCP_KEEPALIVE, 1);
    socket_set_option(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE_S);
    socket_set_option(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_INTERVAL_S);
    socket_set_option(socket, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_COUNT);
}

static zjms_err_t bind_port(reactor_socket_t *socket, const host_t *host, port_range_t ports)
{
    char endpoint[NETWORK_ENDPOINT_SIZE];
    if (ports.first == 0) {
        snprintf(endpoint, sizeof endpoint, TCP "%s:*", host->text);
        return socket_bind(socket, endpoint);
    }
    /* Each process starts at a different port, so that it need not try all those that the others have taken. */
    unsigned count = ports.last - ports.first + 1U;
    unsigned start = (unsigned)(reactor_now_ns() / NS_PER_US % count);
    for (unsigned i = 0; i < count; i++) {
        snprintf(endpoint, sizeof endpoint, TCP "%s:%u", host->text, (uint16_t)(ports.first + (start + i) % count));
        zjms_err_t err = socket_bind(socket, endpoint);
        if (err == ZJMS_OK || zjms_error_cause() != EADDRINUSE)
            return err;
    }
    return error_set(ZJMS_ERESOURCE, "every port of topic_ports (%u-%u) is in use, and each live subscriber needs one",
                     ports.first, ports.last);
}

static zjms_err_t secure(reactor_socket_t *socket, const settings_t *settings, network_address_t *address)
{
    curve_key_t cluster_key;
    curve_key_t own = {0};
    zjms_err_t err = curve_key_load(settings->key_file, &cluster_key);
    if (err == ZJMS_OK)
        err = curve_key_new(&own);
    if (err == ZJMS_OK)
        err = zmq_runtime_check_keys();
    if (err == ZJMS_OK)
        err = curve_serve(socket->zmq, &own, &cluster_key);
    memcpy(address->key, own.public_text, sizeof address->key);
    curve_key_wipe(&own);
    curve_key_wipe(&cluster_key);
    return err;
}

zjms_err_t network_listen(reactor_socket_t *socket, const settings_t *settings, network_address_t *address)
{
    char resolved[NETWORK_ENDPOINT_SIZE];
    zjms_err_t err = network_resolve_listen(settings, socket->reactor, resolved);
    if (err == ZJMS_OK)
        err = secure(socket, settings, address);
    if (err != ZJMS_OK)
        return err;
    host_t host = host_of(resolved);
    prepare_for_tcp(socket, host.text);
    socket_set_option(socket, ZMQ_LINGER, LINGER_MS);
    /* The limit applies before a peer has shown its key. It is at least the default, which other hosts may be using. */
    int64_t largest = (int64_t)(MAX(settings->max_message_size, 64 * MIB) + MIB);
    zmq_setsockopt(socket->zmq, ZMQ_MAXMSGSIZE, &largest, sizeof largest);
    err = bind_port(socket, &host, settings->topic_ports);
    if (err != ZJMS_OK)
        return err;
    char bound[NETWORK_ENDPOINT_SIZE];
    if (zmq_getsockopt(socket->zmq, ZMQ_LAST_ENDPOINT, bound, &(size_t){sizeof bound}) != 0)
        return error_from_errno(errno, "cannot find out which port the subscriber was given");
    snprintf(address->endpoint, sizeof address->endpoint, TCP "%s:%.5s",
             host_to_advertise(settings, host_of(bound)).text, strrchr(bound, ':') + 1);
    return ZJMS_OK;
}

zjms_err_t network_dial(reactor_socket_t *socket, const network_address_t *address, const curve_key_t *cluster_key,
                        dialler_t **dialler_p)
{
    prepare_for_tcp(socket, address->endpoint);
    socket_set_option(socket, ZMQ_CONNECT_TIMEOUT, CONNECT_TIMEOUT_MS);
    socket_set_option(socket, ZMQ_RECONNECT_IVL_MAX, LONGEST_REDIAL_MS);
    zjms_err_t err = curve_dial(socket->zmq, address->key, cluster_key);
    if (err != ZJMS_OK)
        return err;
    return endpoint_has_name(address->endpoint) ? dialler_new(socket, address->endpoint, dialler_p)
                                                : socket_connect(socket, address->endpoint);
}

bool network_address_read(slice_t endpoint, slice_t key, network_address_t *address)
{
    if (!slice_starts_with(endpoint, TCP) || endpoint.size >= sizeof address->endpoint ||
        !utf8_is_printable(endpoint) || key.size != CURVE_KEY_TEXT_SIZE)
        return false;
    *address = (network_address_t){0};
    memcpy(address->endpoint, endpoint.data, endpoint.size);
    memcpy(address->key, key.data, key.size);
    return true;
}
