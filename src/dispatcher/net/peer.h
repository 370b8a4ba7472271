/* One connection of a router (router.h), to a client or to another host. */
#ifndef DISPATCHER_NET_PEER_H
#define DISPATCHER_NET_PEER_H

#include "link/shm/ring_output.h"
#include "registry/home.h"

typedef struct peer peer_t;

/* Returns the buffer to append whole commands to. Each call may first send what the buffer holds. */
buffer_t *peer_send_buffer(peer_t *self);
bool peer_has_unflushed(const peer_t *self);
/* Take the rings that it has offered: first its own, then ours. The caller keeps the descriptors. */
void peer_open_rings(peer_t *self, const int fds[2 * RING_FDS]);
/* Close its connection. No more of its commands are handled, and `disconnected` follows. */
void peer_drop(peer_t *self);
/* How long ago the last byte arrived over tcp, even in an unfinished frame. NEVER when that is unknown. */
int64_t peer_idle_ms(const peer_t *self);
/* A number that is never reused. Give it to router_find to answer the peer later. */
uint64_t peer_number(const peer_t *self);
/* The user of a local peer's process, or -1 if its socket has closed. */
uid_t peer_uid(const peer_t *self);

typedef struct {
    char text[64];
} peer_address_t;

/* ADDRESS:PORT for a network client, and "local process PID" for a local one. */
peer_address_t peer_address(const peer_t *self);
/* Whether it came through the client port. */
bool peer_is_network(const peer_t *self);
/* It has logged in, which lifts the limits of meter.h on strangers. */
void peer_trust(peer_t *self);
/* Have `review` see, and perhaps change, the commands that are about to be sent. NULL ends that. */
typedef void peer_review_fn(void *user, buffer_t *commands);
void peer_review_output(peer_t *self, peer_review_fn *review, void *user);
/* Count it as congested once this much is queued for it, if that is less than usual. */
void peer_limit_queue(peer_t *self, size_t size);
/* The bytes for it that the kernel has yet to take, and those that it has taken from a network client's socket. */
uint64_t peer_unsent_size(const peer_t *self);
uint64_t peer_written_size(const peer_t *self);
/* Handle these commands, which came in fragments. */
void peer_handle_frame(peer_t *self, slice_t bytes);
/* Whether some of its commands have had to wait for other clients, and the size of those that still do. */
bool peer_is_deferring(const peer_t *self);
size_t peer_deferred_size(const peer_t *self);

/* Asked before each frame to any peer, which is dropped if it is false. NULL removes the condition. */
void peers_send_only_while(bool (*condition)(void *user), void *user);

#endif
