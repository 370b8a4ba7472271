/* Notes when a sender moves to another member, for overtaking.h. */
#include "base/numbers.h"
#include "torture/member.h"
#include "torture/worker_state.h"

uint32_t worker_member(worker_t *self)
{
    return self->board->workers_move ? member_of(self->connection) : (uint32_t)self->host;
}

void worker_watch_member(worker_t *self, int64_t confirmed_below)
{
    if (!self->board->workers_move)
        return;
    pthread_mutex_lock(&self->member_lock);
    uint32_t member = worker_member(self);
    if (member == self->member)
        self->unmoved_below = MAX(self->unmoved_below, confirmed_below);
    else
        worker_note(self, (event_t){.kind = EVENT_MOVED,
                                    .stream = (uint8_t)self->role->stream,
                                    .first = self->unmoved_below,
                                    .count = self->diary->next_number - self->unmoved_below});
    self->member = member;
    pthread_mutex_unlock(&self->member_lock);
}
