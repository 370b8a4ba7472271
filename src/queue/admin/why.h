/* Answers "zjms-admin why": where a message is, and what it is waiting for. */
#ifndef QUEUE_ADMIN_WHY_H
#define QUEUE_ADMIN_WHY_H

#include "queue/core/client.h"

/* If `id` is absent, explain the oldest message of each matching queue or subscription. */
void why_ask(client_t *client, reply_address_t reply_to, slice_t fields, slice_t destination, slice_t id);

#endif
