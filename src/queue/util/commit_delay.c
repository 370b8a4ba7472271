#include "queue/util/commit_delay.h"

#include "base/numbers.h"

enum { LONGEST_WAIT_MS = 4, HIGHEST_PENALTY = 127 };

void commit_delay_begin_sync(commit_delay_t *self, uint64_t waiting, int64_t now_ms)
{
    self->began_ms = now_ms;
    if (waiting == 0 || self->expected < 2 || now_ms > self->until_ms + LONGEST_WAIT_MS)
        return;
    /* If only a few senders were late, it is still worth waiting next time. */
    if (waiting >= self->expected - self->expected / 8)
        self->penalty -= self->penalty > 0;
    else
        self->syncs_to_skip = self->penalty = MIN(2 * self->penalty + 1, HIGHEST_PENALTY);
}

void commit_delay_end_sync(commit_delay_t *self, uint64_t waiting, int64_t now_ms)
{
    /*
     * On a fast disk it is better to sync for some senders while the others work. So delay only after two slow syncs in
     * a row.
     */
    int64_t usual_ms = MIN(now_ms - self->began_ms, self->last_sync_ms);
    self->last_sync_ms = now_ms - self->began_ms;
    self->expected = usual_ms > 0 && self->syncs_to_skip == 0 ? waiting : 0;
    self->syncs_to_skip -= self->syncs_to_skip > 0;
    /* The 1 makes up for `now_ms` being rounded down. */
    self->until_ms = now_ms + 1 + MIN((usual_ms + 1) / 2, LONGEST_WAIT_MS);
}

int64_t commit_delay_deadline(const commit_delay_t *self, uint64_t waiting, int64_t now_ms)
{
    return waiting > 0 && waiting < self->expected ? MAX(self->until_ms, now_ms) : now_ms;
}
