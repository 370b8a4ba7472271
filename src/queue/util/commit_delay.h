/*
 * Delays a sync briefly on a slow disk, so that one sync serves more senders.
 *
 * Synchronous senders tend to split into two sets, and each set just misses the other's sync and so waits for two.
 * After a slow sync, the next one therefore waits a moment for the senders that were just answered to send again. If
 * they do not, the delay is tried less and less often.
 */
#ifndef QUEUE_UTIL_COMMIT_DELAY_H
#define QUEUE_UTIL_COMMIT_DELAY_H

#include <stdint.h>

/* A zeroed struct is ready to use, and expects no senders. */
typedef struct {
    int64_t began_ms;
    int64_t last_sync_ms; /* This is how long the last sync took. */
    uint64_t expected;
    int64_t until_ms;
    unsigned penalty;
    unsigned syncs_to_skip;
} commit_delay_t;

/* `waiting` is the number of requests that this write batch will answer. */
void commit_delay_begin_sync(commit_delay_t *self, uint64_t waiting, int64_t now_ms);
/* `waiting` is the number of requests that the sync answers, plus those that have arrived since it began. */
void commit_delay_end_sync(commit_delay_t *self, uint64_t waiting, int64_t now_ms);
/* Return when the next sync should begin, which is never before `now_ms`. */
int64_t commit_delay_deadline(const commit_delay_t *self, uint64_t waiting, int64_t now_ms);

#endif
