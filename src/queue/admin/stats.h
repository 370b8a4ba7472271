/* The figures of the group's queues and subscriptions, for administrators. */
#ifndef QUEUE_ADMIN_STATS_H
#define QUEUE_ADMIN_STATS_H

#include "queue/core/client.h"

/* `fields` are the VERB_ADMIN command's, to ask other hosts the same. */
void stats_list(client_t *client, reply_address_t reply_to, slice_t fields, bool of_subscriptions);

#endif
