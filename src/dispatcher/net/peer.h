/* One connection of a router (router.h), to a client or to another host. */
#ifndef DISPATCHER_NET_PEER_H
#define DISPATCHER_NET_PEER_H

#include "registry/home.h"

typedef struct peer peer_t;

/* Returns the buffer to append whole commands to. Each call may first send what the buffer holds. */
buffer_t *peer_send_buffer(peer_t *self);
bool peer_has_unflushed(const peer_t *self);
/* Create its reply slot in `home`, unless it has one. */
zjms_err_t peer_open_reply_slot(peer_t *self, const home_t *home, uint64_t *number_p);
/* Close its connection. No more of its commands are handled, and `disconnected` follows. */
void peer_drop(peer_t *self);
/* How long ago the last byte arrived over tcp, even in an unfinished frame. NEVER when that is unknown. */
int64_t peer_idle_ms(const peer_t *self);
/* A number that is never reused. Give it to router_find to answer the peer later. */
uint64_t peer_number(const peer_t *self);

#endif
