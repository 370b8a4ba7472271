/* Passes a directory entry to the engine: a queue's owner, a subscription, a member or a retirement. */
#ifndef DIRECTORY_ENGINE_UPDATE_H
#define DIRECTORY_ENGINE_UPDATE_H

#include "directory/entry.h"
#include "queue/engine.h"

void engine_update_from_entry(engine_t *engine, const entry_t *entry);
/* Give `take` the announcement that an ENTRY_SUBSCRIPTION stands for. */
void engine_pass_subscription(engine_t *engine, const entry_t *entry,
                              void (*take)(engine_t *engine, const announcement_t *announcement));

#endif
