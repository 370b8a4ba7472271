/* One connection of a router (dispatcher/net/router.h), to a client or to another host. */
#ifndef DISPATCHER_NET_PEER_H
#define DISPATCHER_NET_PEER_H

#include "registry/home.h"

typedef struct peer peer_t;

/* The buffer for whole commands to it. What it holds may be sent at each call. */
buffer_t *peer_send_buffer(peer_t *self);
bool peer_has_unflushed(const peer_t *self);
/* Give it a bell in `home`, unless it has one. */
zjms_err_t peer_open_reply_slot(peer_t *self, const home_t *home, uint64_t *number_p);
/* Close its connection. No more of its commands are handled, and `disconnected` follows. */
void peer_drop(peer_t *self);
/* How long ago the last byte came over tcp, even one of an unfinished frame; NEVER when that is unknown. */
int64_t peer_idle_ms(const peer_t *self);
/* A number that no other peer ever has, for answering later by router_find. */
uint64_t peer_number(const peer_t *self);

#endif
