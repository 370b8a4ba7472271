/* A start: learning from the ledgers what consumers had done, and checking all that is held against the store. */
#ifndef QUEUE_RECOVERY_H
#define QUEUE_RECOVERY_H

#include "queue/core/core.h"

/*
 * Ledgers are not synced, any client can write to them, and a salvage can take rows from under a record. So only the
 * store says which held positions have messages, and what they weigh. The totals are restored already.
 */
void recovery_verify_held(engine_t *engine);

#endif
