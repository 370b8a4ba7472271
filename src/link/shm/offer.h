/*
 * Passes descriptors to a subscriber or a dispatcher on this host, which ZeroMQ cannot do. The sender first sends them
 * as an offer to the receiver's offer port, a datagram socket in the home. It then names the offer's token in a frame
 * on the ZeroMQ link, and the receiver claims the offer when it handles that frame.
 *
 * A claim may fail, so the sender must not depend on what it offered until the receiver says that it has it.
 */
#ifndef LINK_SHM_OFFER_H
#define LINK_SHM_OFFER_H

#include "registry/home.h"

enum { OFFER_MOST_FDS = 4 };

typedef struct {
    uid128_t connection; /* the sender's, which holds its lock in the home */
    uint64_t number;     /* unique in that connection, from offer_token_new */
} offer_token_t;

offer_token_t offer_token_new(uid128_t connection);
/* Whether this process has so many descriptors free that a shortcut may keep some of them open. */
bool offer_is_affordable(void);
/* It never blocks, and the caller keeps its descriptors. False if there is no such port, or it is full. */
bool offer_send(const home_t *home, const char *port_name, offer_token_t token, const int *fds, size_t count);

typedef struct offer_port offer_port_t;

/* NULL if it cannot be opened. The other functions accept that as a port with no offers. */
offer_port_t *offer_port_open(const home_t *home, const char *name);
/* Take an offer of exactly `count` descriptors, which the caller must then close. */
bool offer_claim(offer_port_t *self, offer_token_t token, int *fds, size_t count);
/* Discard the offers of connections that have ended. Call it when a link has gone. */
void offer_port_sweep(offer_port_t *self);
/* The socket's file stays, for the caller to remove. */
void offer_port_close(offer_port_t **self_p);

/* Close each one that is not negative. */
void offer_close_fds(const int *fds, size_t count);

#endif
