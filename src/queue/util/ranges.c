#include "queue/util/ranges.h"

#include "base/numbers.h"
#include "base/pack.h"

enum { ROUGH_LIMIT = 2048 };

void ranges_add(ranges_t *self, uint64_t from, uint64_t to)
{
    if (!ranges_try_add(self, from, to))
        abort();
}

void ranges_remove(ranges_t *self, uint64_t from, uint64_t to)
{
    if (!ranges_try_remove(self, from, to))
        abort();
}

void ranges_add_roughly(ranges_t *self, uint64_t from, uint64_t to)
{
    if (self->list.count >= ROUGH_LIMIT && from < to) {
        uint32_t next = ranges_first_ending_after(self, from);
        if (next > 0)
            from = ranges_at(self, next - 1).to;
        else
            to = MAX(to, ranges_at(self, 0).from);
    }
    ranges_add(self, from, to);
}

void ranges_add_all(ranges_t *self, const ranges_t *other)
{
    for (uint32_t i = 0; i < other->list.count; i++)
        ranges_add(self, ranges_at(other, i).from, ranges_at(other, i).to);
}

void ranges_pack(buffer_t *out, const ranges_t *self)
{
    pack_array(out, self->list.count);
    for (uint32_t i = 0; i < self->list.count; i++) {
        pack_array(out, 2);
        pack_uint(out, ranges_at(self, i).from);
        pack_uint(out, ranges_at(self, i).to);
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
