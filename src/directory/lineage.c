#include "directory/lineage.h"

#include "base/pack.h"

void life_pack(buffer_t *out, const life_t *life)
{
    pack_array(out, 3);
    pack_uint(out, life->number);
    pack_uid(out, life->incarnation);
    pack_uint(out, life->writes);
}

life_t life_scan(scan_t *scan)
{
    uint32_t later_fields = scan_fields(scan, 3);
    life_t life = {.number = scan_uint(scan)};
    life.incarnation = scan_uid(scan);
    life.writes = scan_uint(scan);
    scan_skip(scan, later_fields);
    return life;
}

void lineage_pack(buffer_t *out, const lineage_t *self)
{
    pack_array(out, self->count);
    for (size_t i = 0; i < self->count; i++)
        life_pack(out, &self->lives[i]);
}

static void append(lineage_t *self, life_t life)
{
    if (self->count == LINEAGE_LIVES)
        memmove(self->lives, self->lives + 1, --self->count * sizeof life);
    self->lives[self->count++] = life;
}

void lineage_scan(scan_t *scan, lineage_t *self)
{
    self->count = 0;
    for (uint32_t count = scan_array(scan); count > 0 && !scan->failed; count--)
        append(self, life_scan(scan));
    if (self->count == 0)
        scan_fail(scan);
}

life_t *lineage_present(lineage_t *self)
{
    return &self->lives[self->count - 1];
}

void lineage_begin_life(lineage_t *self, uid128_t incarnation, uint64_t writes)
{
    uint64_t number = 1;
    if (self->count > 0) {
        lineage_present(self)->writes = writes;
        number += lineage_present(self)->number;
    }
    append(self, (life_t){number, incarnation, writes});
}

const char *lineage_fault(const lineage_t *self, const life_t *seen)
{
    static const char rewound[] = "is older than one that was seen before, as after a restore from a backup";
    if (self->lives[self->count - 1].number < seen->number)
        return rewound;
    for (size_t i = 0; i < self->count; i++) {
        const life_t *life = &self->lives[i];
        if (life->number != seen->number)
            continue;
        if (!uid_equals(life->incarnation, seen->incarnation))
            return "has another past than one that was seen before, as a clone or a restored backup has";
        /* A greeting in the same life may be overtaken by news on another link. */
        return i + 1 < self->count && life->writes < seen->writes ? rewound : NULL;
    }
    return NULL;
}
