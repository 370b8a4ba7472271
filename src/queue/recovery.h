/*
 * Recovers at start-up: reads from the delivery logs what consumers had done, and checks all held messages against the
 * store.
 */
#ifndef QUEUE_RECOVERY_H
#define QUEUE_RECOVERY_H

#include "queue/core/core.h"

/*
 * Check which held positions really have messages, and get their sizes. Only the store can be trusted for this:
 * delivery logs are not synced, any client can write to them, and a salvage can remove rows that a record refers to.
 * The totals must be restored already.
 */
void recovery_verify_held(engine_t *engine);

#endif
