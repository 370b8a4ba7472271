/*
 * Group commit on a slow disk. Synchronous senders fall into two groups, one of which always just misses a sync and
 * waits out two. So after a slow sync the next one waits a moment for those that were answered to come back.
 * Senders that do not come back make it wait ever more seldom.
 */
#ifndef QUEUE_UTIL_COMMIT_DELAY_H
#define QUEUE_UTIL_COMMIT_DELAY_H

#include <stdint.h>

/* All zeros is one that expects nobody. */
typedef struct {
    int64_t began_ms;
    int64_t last_sync_ms; /* how long it took */
    uint64_t expected;
    int64_t until_ms;
    unsigned penalty;
    unsigned syncs_to_skip;
} commit_delay_t;

/* `waiting` counts those that the batch will answer. */
void commit_delay_begin_sync(commit_delay_t *self, uint64_t waiting, int64_t now_ms);
/* `waiting` counts those too, and all that have come since. */
void commit_delay_end_sync(commit_delay_t *self, uint64_t waiting, int64_t now_ms);
/* When the next sync should begin, which is never before `now_ms`. */
int64_t commit_delay_deadline(const commit_delay_t *self, uint64_t waiting, int64_t now_ms);

#endif
