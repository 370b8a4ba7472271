/* Telling an administrator where a message is and what it waits for. */
#ifndef QUEUE_ADMIN_WHY_H
#define QUEUE_ADMIN_WHY_H

#include "queue/core/client.h"

/* With an absent `id`, it is the oldest message of each queue or subscription that has any. */
void why_ask(client_t *client, reply_address_t reply_to, slice_t fields, slice_t destination, slice_t id);

#endif
