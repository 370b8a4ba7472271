/* Handles the commands that look at a queue without consuming: browsing it, and asking whether it is drained. */
#ifndef QUEUE_ADMIN_BROWSE_H
#define QUEUE_ADMIN_BROWSE_H

#include "queue/core/client.h"

handler_fn handle_browse, handle_drained;

#endif
