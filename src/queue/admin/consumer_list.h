/* Lists the consumers of queues and stored subscriptions. Each host reports those of its own clients. */
#ifndef QUEUE_ADMIN_CONSUMER_LIST_H
#define QUEUE_ADMIN_CONSUMER_LIST_H

#include "queue/admin/request.h"

admin_action_fn consumer_list;

#endif
