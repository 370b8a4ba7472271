/* Relays a client's command to the host that owns the queue or subscription, and relays the reply back. */
#ifndef QUEUE_HOSTS_RELAY_H
#define QUEUE_HOSTS_RELAY_H

#include "queue/hosts/host.h"

/* `fields` are all the command's fields, still packed. */
zjms_err_t relay_command(client_t *client, const command_t *command, slice_t fields, host_t *owner);
/* The command leaves after the next sync, so that the owner first gets this host's acknowledgements so far. */
void relay_ask(host_t *owner, reply_address_t reply_to, const char *client_id, unsigned verb, slice_t fields);

#endif
