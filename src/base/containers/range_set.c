#include "base/containers/range_set.h"

#include "base/numbers.h"

static range_t *at(const ranges_t *self, uint32_t index)
{
    return DEQUE_AT(range_t, &self->list, index);
}

static uint64_t end_at(const deque_t *list, uint32_t index)
{
    return DEQUE_AT(range_t, list, index)->to;
}

uint32_t ranges_first_ending_after(const ranges_t *self, uint64_t number)
{
    /* Most searches end at the front, where cursors and the store's backward scan work. */
    if (self->list.count == 0 || at(self, 0)->to > number)
        return 0;
    /* Most others end at the back, where a set grows. */
    uint32_t last = self->list.count - 1;
    if (at(self, last)->to <= number)
        return last + 1;
    if (at(self, last - 1)->to <= number)
        return last;
    return deque_first_ending_after(&self->list, number, end_at);
}

static bool insert(ranges_t *self, uint32_t index, range_t range)
{
    range_t *gap = DEQUE_TRY_INSERT(range_t, &self->list, index);
    if (gap)
        *gap = range;
    return gap != NULL;
}

bool ranges_try_add(ranges_t *self, uint64_t from, uint64_t to)
{
    if (from >= to)
        return true;
    uint32_t first = from == 0 ? 0 : ranges_first_ending_after(self, from - 1);
    uint32_t end = first;
    while (end < self->list.count && at(self, end)->from <= to)
        end++;
    if (end == first)
        return insert(self, first, (range_t){from, to});
    *at(self, first) = (range_t){MIN(from, at(self, first)->from), MAX(to, at(self, end - 1)->to)};
    DEQUE_ERASE(range_t, &self->list, first + 1, end - first - 1);
    return true;
}

bool ranges_try_remove(ranges_t *self, uint64_t from, uint64_t to)
{
    uint32_t first = ranges_first_ending_after(self, from);
    if (from >= to || first == self->list.count)
        return true;
    range_t cut = *at(self, first);
    if (cut.from < from) {
        if (cut.to > to && !insert(self, first + 1, (range_t){to, cut.to}))
            return false;
        at(self, first++)->to = from;
    }
    uint32_t end = first;
    while (end < self->list.count && at(self, end)->to <= to)
        end++;
    if (end < self->list.count && at(self, end)->from < to)
        at(self, end)->from = to;
    DEQUE_ERASE(range_t, &self->list, first, end - first);
    return true;
}

range_t ranges_next(const ranges_t *self, uint64_t from)
{
    range_t range = ranges_at(self, ranges_first_ending_after(self, from));
    range.from = MAX(range.from, from);
    return range;
}

void ranges_free(ranges_t *self)
{
    deque_free(&self->list);
}
