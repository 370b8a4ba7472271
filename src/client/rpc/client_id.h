/* A connection's hold on its client id: a lock on its own host, and a claim among the others. Needs the mutex. */
#ifndef CLIENT_RPC_CLIENT_ID_H
#define CLIENT_RPC_CLIENT_ID_H

#include "client/api/connection.h"

/* ZJMS_ECLIENTID when a connection on this host or a reachable one has it. */
zjms_err_t client_id_claim(zjms_connection_t *connection, const char *client_id);
/* The connection still knows the id afterwards, but no longer holds it. */
void client_id_release(zjms_connection_t *connection);

#endif
