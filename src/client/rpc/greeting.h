/*
 * Opens each link of an RPC channel: LOGIN if the connection has a user, then HELLO, and then the requests that had no
 * reply on the last link. Over the network it also keeps the heartbeat. Call these with the mutex held.
 */
#ifndef CLIENT_RPC_GREETING_H
#define CLIENT_RPC_GREETING_H

#include "client/rpc/rpc_channel.h"

/* The link has come up. */
void greeting_begin(rpc_channel_t *rpc);
/* Start the connection afresh, so that its HELLO has the scope's present client id. It must not have been used yet. */
void greeting_repeat(rpc_channel_t *rpc);
/* The dispatcher will not have the connection, for the reason that is this thread's last failure. */
void greeting_give_up(rpc_channel_t *rpc, zjms_err_t err);
/* Handle a VERB_CLOCK. */
void greeting_read_clock(rpc_channel_t *rpc, scan_t *fields);

#endif
