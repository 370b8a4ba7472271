/*
 * Listens and dials over tcp for live topics. Each subscriber has its own key pair, so a stale record cannot connect a
 * publisher to another subscriber that has reused the port.
 */
#ifndef LINK_IO_NETWORK_H
#define LINK_IO_NETWORK_H

#include "base/config/settings.h"
#include "base/name.h"
#include "link/io/dialler.h"
#include "link/os/curve.h"

enum { NETWORK_ENDPOINT_SIZE = NAME_MAX_SIZE + sizeof "tcp://:65535" };

/* What a publisher needs to dial a subscriber. */
typedef struct {
    char endpoint[NETWORK_ENDPOINT_SIZE];
    char key[CURVE_KEY_TEXT_SIZE + 1];
} network_address_t;

/*
 * Convert the `listen` setting to a form that libzmq can bind. A name look-up waits for `connect_timeout` at most, and
 * releases the mutex of `reactor`, which may be NULL. A name that resolves only to loopback is refused, unless it is a
 * name such as localhost.
 */
zjms_err_t network_resolve_listen(const settings_t *settings, reactor_t *reactor, char endpoint[NETWORK_ENDPOINT_SIZE]);
/*
 * Bind a port of `topic_ports` at the address of `listen`, open to holders of the cluster's key. It may wait as above.
 */
zjms_err_t network_listen(reactor_socket_t *socket, const settings_t *settings, network_address_t *address);
/* Connect, and reconnect after each loss. For a host name it returns a dialler, which the caller must destroy. */
zjms_err_t network_dial(reactor_socket_t *socket, const network_address_t *address, const curve_key_t *cluster_key,
                        dialler_t **dialler_p);
/* Fill `address` from a subscriber's record. Returns false unless it has a tcp endpoint and a key. */
bool network_address_read(slice_t endpoint, slice_t key, network_address_t *address);

#endif
