/* The list of the process's open connections, which are flushed when it exits. */
#ifndef CLIENT_API_PROCESS_H
#define CLIENT_API_PROCESS_H

#include "client/api/connection.h"

/* Neither may be called with a connection's mutex held. */
void process_add(zjms_connection_t *connection);
void process_remove(zjms_connection_t *connection);

#endif
