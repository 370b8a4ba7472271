/*
 * Temporary queues and non-durable subscriptions are confirmed once the registry has them, without waiting for the
 * store. After a crash, this gives the engine those that the store had not synced. A temporary queue's deletion is
 * confirmed in the same way, so this also takes away those that only the store still has.
 */
#ifndef DIRECTORY_UNSTORED_H
#define DIRECTORY_UNSTORED_H

#include "queue/engine.h"
#include "registry/home.h"

/* Call it just before engine_start. */
void unstored_restore(const home_t *home, engine_t *engine);
/* Call it just after. */
void unstored_delete(const home_t *home, engine_t *engine);

#endif
