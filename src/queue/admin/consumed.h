/* Answers whether anyone is consuming from a destination, so that a request can fail at once when nobody is. */
#ifndef QUEUE_ADMIN_CONSUMED_H
#define QUEUE_ADMIN_CONSUMED_H

#include "queue/core/client.h"

handler_fn handle_consumed;

#endif
