/*
 * Brings what the next awake queues will use into the CPU's cache. Serving a queue follows a chain of five pointers,
 * and among thousands of queues each of those is a cache miss. Taking one step at a time for a group of queues lets
 * their misses overlap. This changes nothing but the speed.
 */
#ifndef QUEUE_PRELOAD_H
#define QUEUE_PRELOAD_H

#include "queue/core/core.h"

/* Returns how many queues may be served before it is worth calling again, which is at least 1. */
unsigned preload_awake_queues(engine_t *engine);

#endif
