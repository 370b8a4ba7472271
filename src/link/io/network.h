/* The tcp side of a live topic link. Each subscriber has a key of its own, so a stale record can reach no other. */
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
 * The `listen` setting in a form that libzmq can bind. It waits for a name for `connect_timeout` at most, releasing the
 * mutex of `reactor`, which may be NULL. A name that leads only to loopback is refused, unless it says so.
 */
zjms_err_t network_resolve_listen(const settings_t *settings, reactor_t *reactor, char endpoint[NETWORK_ENDPOINT_SIZE]);
/* Bind a port of `topic_ports` at the address of `listen`, open to holders of the group's key. It may wait as above. */
zjms_err_t network_listen(reactor_socket_t *socket, const settings_t *settings, network_address_t *address);
/* It keeps dialling, and again after each loss. For a name, that takes a dialler, which the caller destroys. */
zjms_err_t network_dial(reactor_socket_t *socket, const network_address_t *address, const curve_key_t *cluster_key,
                        dialler_t **dialler_p);
/* False unless the texts of a record are a tcp endpoint and a key. */
bool network_address_read(slice_t endpoint, slice_t key, network_address_t *address);

#endif
