/* The process's open connections: they are flushed when it exits, and XA branches are found among them. */
#ifndef CLIENT_API_PROCESS_H
#define CLIENT_API_PROCESS_H

#include "client/api/connection.h"

/* None of these may be called with a connection's mutex held. */
void process_add(zjms_connection_t *connection);
void process_remove(zjms_connection_t *connection);
/* Visit each connection that is open and not inherited, with its mutex held. */
void process_each(void (*visit)(zjms_connection_t *connection, void *user), void *user);

#endif
