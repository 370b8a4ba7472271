/* Handles the administrator's actions on queues, subscriptions and prepared transactions. */
#ifndef QUEUE_ADMIN_ADMIN_H
#define QUEUE_ADMIN_ADMIN_H

#include "queue/core/client.h"

handler_fn handle_admin;

#endif
