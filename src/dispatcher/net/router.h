/*
 * A ROUTER socket and its peers. It never blocks, and holds a bounded amount for each peer. One thread at a time drives
 * it: router_read, then any work that fills send buffers, then router_flush, repeated while router_has_work.
 */
#ifndef DISPATCHER_NET_ROUTER_H
#define DISPATCHER_NET_ROUTER_H

#include "dispatcher/net/peer.h"
#include "dispatcher/net/port.h"
#include "wire/command.h"

typedef struct router router_t;

/* Called only from router_read and router_flush. `client` is what `connected` returned. */
typedef struct {
    void *user;
    void *(*connected)(void *user, peer_t *peer, int pid);
    void (*command)(void *user, peer_t *peer, void *client, command_t *command);
    /* While a peer is congested, send it nothing but replies. */
    void (*congested)(void *user, void *client, bool congested);
    /* Comes after the peer's last command. */
    void (*disconnected)(void *user, void *client);
} router_handler_t;

/* The eventfd `wake_fd` is signalled when a congested peer has caught up; see send_buffer_init. */
zjms_err_t router_new(const port_config_t *config, int wake_fd, const router_handler_t *handler, router_t **self_p);
/* The handler is not called for the remaining peers. Frames queued for them get a short time to leave. */
void router_destroy(router_t **self_p);

/* For a router that dials: its one peer, which exists from the start. `connected` is not called for it. */
peer_t *router_dialled_peer(router_t *self, void *client);

typedef enum { DIAL_STARTED, DIAL_CONNECTED, DIAL_SECURED } dial_stage_t;
dial_stage_t router_dial_stage(const router_t *self);

/* Edge-triggered descriptors. When one fires, tell router_signal which. A router with no rings gives -1 for them. */
typedef enum { ROUTER_FRAMES, ROUTER_EVENTS, ROUTER_RINGS } router_source_t;
int router_fd(const router_t *self, router_source_t source);
void router_signal(router_t *self, router_source_t source);

/* While paused, frames stay in the socket, and senders block once its queues fill. */
void router_pause(router_t *self, bool paused);
/* Handle a bounded number of frames, and on the client port for a bounded time. False if there was nothing to do. */
bool router_read(router_t *self);
void router_flush(router_t *self);
/* Call it just before sleeping, because a send can consume the edge that announces new frames. */
bool router_has_work(router_t *self);

/* NULL once the peer of that number is gone. */
peer_t *router_find(router_t *self, uint64_t number);
size_t router_peer_count(const router_t *self);

#endif
