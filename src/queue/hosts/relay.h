/* Passing a client's question to the host that owns what it is about, and the answer back. */
#ifndef QUEUE_HOSTS_RELAY_H
#define QUEUE_HOSTS_RELAY_H

#include "queue/hosts/host.h"

/* `fields` are all of the command's, still packed. */
zjms_err_t relay_command(client_t *client, const command_t *command, slice_t fields, host_t *owner);
/* The question leaves once the owner has been sent what this host has settled so far. */
void relay_ask(host_t *owner, reply_address_t reply_to, const char *client_id, unsigned verb, slice_t fields);

#endif
