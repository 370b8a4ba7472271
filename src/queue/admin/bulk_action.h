/*
 * Purges, moves and requeues a queue's messages: all that no application holds, or the first `count` that match
 * `selector`. That includes those that wait for a delivery time or a redelivery. A dry run only counts them.
 */
#ifndef QUEUE_ADMIN_BULK_ACTION_H
#define QUEUE_ADMIN_BULK_ACTION_H

#include "queue/admin/request.h"

admin_action_fn bulk_purge_queue, bulk_purge_subscription, bulk_move, bulk_requeue;

#endif
