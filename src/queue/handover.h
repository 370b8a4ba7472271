/*
 * Changing a queue's owner. Forwarding keeps the order through one change at a time, so a change first waits until
 * every reachable host has finished with the last one.
 */
#ifndef QUEUE_HANDOVER_H
#define QUEUE_HANDOVER_H

#include "queue/host.h"

/* Declare the owner, which is NULL for this host, and answer once that is known everywhere. */
zjms_err_t handover_declare(engine_t *engine, asker_t asker, const char *name, const host_t *owner);
/* The same, after that wait. `fields` are the VERB_ADMIN command's; a host that is asked them only waits. */
void handover_ask(client_t *client, asker_t asker, slice_t fields, const char *name, host_t *owner);

#endif
