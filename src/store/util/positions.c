#include "store/util/positions.h"

#include "base/containers/range_set.h"

enum { MAX_RANGES = 4096 };

typedef struct {
    uint64_t queue;
    ranges_t ranges;
} entry_t;

static entry_t *entry_at(const positions_t *self, uint32_t index)
{
    return DEQUE_AT(entry_t, &self->queues, index);
}

static uint64_t queue_at(const deque_t *queues, uint32_t index)
{
    return DEQUE_AT(entry_t, queues, index)->queue;
}

/* Finds a queue's entry, and sets `index_p` to where it is or would be. */
static entry_t *find(const positions_t *self, uint64_t queue, uint32_t *index_p)
{
    uint32_t after = deque_first_ending_after(&self->queues, queue, queue_at);
    bool is_found = after > 0 && queue_at(&self->queues, after - 1) == queue;
    *index_p = after - is_found;
    return is_found ? entry_at(self, after - 1) : NULL;
}

static range_t next_range(const positions_t *self, uint64_t queue, uint64_t from)
{
    uint32_t index;
    const entry_t *entry = find(self, queue, &index);
    return entry ? ranges_next(&entry->ranges, from) : RANGE_NONE;
}

bool positions_add(positions_t *self, position_range_t span)
{
    if (span.from >= span.to)
        return true;
    /* A full set still takes a range that joins one of its own. */
    if (self->range_count == MAX_RANGES) {
        range_t next = next_range(self, span.queue, span.from - (span.from > 0));
        if (next.from == next.to || next.from > span.to)
            return false;
    }
    uint32_t index;
    entry_t *entry = find(self, span.queue, &index);
    if (!entry) {
        entry = DEQUE_TRY_INSERT(entry_t, &self->queues, index);
        if (!entry)
            return false;
        *entry = (entry_t){.queue = span.queue};
    }
    self->range_count -= ranges_count(&entry->ranges);
    bool is_added = ranges_try_add(&entry->ranges, span.from, span.to);
    self->range_count += ranges_count(&entry->ranges);
    return is_added;
}

bool positions_cover(const positions_t *self, position_range_t span)
{
    range_t next = next_range(self, span.queue, span.from);
    return span.from < span.to && next.from == span.from && next.to >= span.to;
}

bool positions_overlap(const positions_t *self, position_range_t span)
{
    return next_range(self, span.queue, span.from).from < span.to;
}

void positions_free(positions_t *self)
{
    for (uint32_t i = 0; i < self->queues.count; i++)
        ranges_free(&entry_at(self, i)->ranges);
    deque_free(&self->queues);
    self->range_count = 0;
}
