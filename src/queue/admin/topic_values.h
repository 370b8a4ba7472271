/* The admin actions that list and clear last values, on every host. The topic's name may have wildcards. */
#ifndef QUEUE_ADMIN_TOPIC_VALUES_H
#define QUEUE_ADMIN_TOPIC_VALUES_H

#include "queue/admin/request.h"

admin_action_fn topic_values_list, topic_values_clear;

#endif
