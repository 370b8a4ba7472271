/*
 * Temporary queues and non-durable subscriptions are confirmed once the registry has them, without waiting for the
 * store. After a crash, this gives the engine those that the store had not synced.
 */
#ifndef DIRECTORY_UNSTORED_H
#define DIRECTORY_UNSTORED_H

#include "queue/engine.h"
#include "registry/home.h"

/* Call it just before engine_start. */
void unstored_restore(const home_t *home, engine_t *engine);

#endif
