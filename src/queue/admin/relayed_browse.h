/*
 * Passes a browse on to the queue's owner, behind the messages that this host has yet to forward. So a program that
 * sends and then browses sees what it sent, wherever the queue is.
 */
#ifndef QUEUE_ADMIN_RELAYED_BROWSE_H
#define QUEUE_ADMIN_RELAYED_BROWSE_H

#include "queue/hosts/host.h"

/* `fields` are all the command's fields, still packed. */
zjms_err_t relay_browse(client_t *client, const command_t *command, slice_t name, slice_t fields, host_t *owner);
void relayed_browses_destroy(engine_t *engine);

#endif
