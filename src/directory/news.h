/* Turning the directory's entries into what the engine must know of the group. */
#ifndef DIRECTORY_NEWS_H
#define DIRECTORY_NEWS_H

#include "directory/entry.h"
#include "queue/engine.h"

void news_tell_engine(engine_t *engine, const entry_t *entry);

#endif
