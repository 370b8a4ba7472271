/* Turning the directory's entries into what the engine must know of the group. */
#ifndef DIRECTORY_ENGINE_UPDATE_H
#define DIRECTORY_ENGINE_UPDATE_H

#include "directory/entry.h"
#include "queue/engine.h"

void engine_update_from_entry(engine_t *engine, const entry_t *entry);

#endif
