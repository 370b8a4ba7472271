/* Lists the cluster's queues and subscriptions with their stats, for administrators. */
#ifndef QUEUE_ADMIN_STATS_H
#define QUEUE_ADMIN_STATS_H

#include "queue/core/client.h"

/* `fields` are those of the VERB_ADMIN command, so that the other hosts can be asked the same. */
void stats_list(client_t *client, reply_address_t reply_to, slice_t fields, bool of_subscriptions);

#endif
