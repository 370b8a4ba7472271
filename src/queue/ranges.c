#include "queue/ranges.h"

#include "base/numbers.h"
#include "base/pack.h"

enum { ROUGH_LIMIT = 2048 };

static range_t *at(const ranges_t *self, uint32_t index)
{
    return DEQUE_AT(range_t, &self->list, index);
}

static uint64_t end_at(const deque_t *list, uint32_t index)
{
    return DEQUE_AT(range_t, list, index)->to;
}

static uint32_t first_ending_after(const ranges_t *self, uint64_t number)
{
    return deque_first_ending_after(&self->list, number, end_at);
}

void ranges_add(ranges_t *self, uint64_t from, uint64_t to)
{
    if (from >= to)
        return;
    uint32_t first = from == 0 ? 0 : first_ending_after(self, from - 1);
    uint32_t end = first;
    while (end < self->list.count && at(self, end)->from <= to)
        end++;
    if (end == first) {
        *DEQUE_INSERT(range_t, &self->list, first) = (range_t){from, to};
        return;
    }
    *at(self, first) = (range_t){MIN(from, at(self, first)->from), MAX(to, at(self, end - 1)->to)};
    DEQUE_ERASE(range_t, &self->list, first + 1, end - first - 1);
}

void ranges_add_roughly(ranges_t *self, uint64_t from, uint64_t to)
{
    if (self->list.count >= ROUGH_LIMIT && from < to) {
        uint32_t next = first_ending_after(self, from);
        if (next > 0)
            from = at(self, next - 1)->to;
        else
            to = MAX(to, at(self, 0)->from);
    }
    ranges_add(self, from, to);
}

void ranges_add_all(ranges_t *self, const ranges_t *other)
{
    for (uint32_t i = 0; i < other->list.count; i++)
        ranges_add(self, at(other, i)->from, at(other, i)->to);
}

void ranges_remove(ranges_t *self, uint64_t from, uint64_t to)
{
    uint32_t first = first_ending_after(self, from);
    if (from >= to || first == self->list.count)
        return;
    range_t cut = *at(self, first);
    if (cut.from < from) {
        at(self, first++)->to = from;
        if (cut.to > to) {
            *DEQUE_INSERT(range_t, &self->list, first) = (range_t){to, cut.to};
            return;
        }
    }
    uint32_t end = first;
    while (end < self->list.count && at(self, end)->to <= to)
        end++;
    if (end < self->list.count && at(self, end)->from < to)
        at(self, end)->from = to;
    DEQUE_ERASE(range_t, &self->list, first, end - first);
}

range_t ranges_next(const ranges_t *self, uint64_t from)
{
    range_t range = ranges_at(self, first_ending_after(self, from));
    range.from = MAX(range.from, from);
    return range;
}

void ranges_free(ranges_t *self)
{
    deque_free(&self->list);
}

void ranges_pack(buffer_t *out, const ranges_t *self)
{
    pack_array(out, self->list.count);
    for (uint32_t i = 0; i < self->list.count; i++) {
        pack_array(out, 2);
        pack_uint(out, at(self, i)->from);
        pack_uint(out, at(self, i)->to);
    }
}

void ranges_scan(scan_t *scan, ranges_t *self)
{
    for (uint32_t count = scan_array(scan); count > 0; count--) {
        uint32_t unknown_fields = scan_fields(scan, 2);
        uint64_t from = scan_uint(scan);
        ranges_add(self, from, scan_uint(scan));
        scan_skip(scan, unknown_fields);
    }
}
