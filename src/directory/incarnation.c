#include "directory/incarnation.h"

#include "base/pack.h"

void incarnation_pack(buffer_t *out, const incarnation_t *incarnation)
{
    pack_array(out, 3);
    pack_uint(out, incarnation->number);
    pack_uid(out, incarnation->id);
    pack_uint(out, incarnation->writes);
}

incarnation_t incarnation_scan(scan_t *scan)
{
    uint32_t later_fields = scan_fields(scan, 3);
    incarnation_t incarnation = {.number = scan_uint(scan)};
    incarnation.id = scan_uid(scan);
    incarnation.writes = scan_uint(scan);
    scan_skip(scan, later_fields);
    return incarnation;
}

void incarnation_history_pack(buffer_t *out, const incarnation_history_t *self)
{
    pack_array(out, self->count);
    for (size_t i = 0; i < self->count; i++)
        incarnation_pack(out, &self->incarnations[i]);
}

static void append(incarnation_history_t *self, incarnation_t incarnation)
{
    if (self->count == INCARNATIONS_KEPT)
        memmove(self->incarnations, self->incarnations + 1, --self->count * sizeof incarnation);
    self->incarnations[self->count++] = incarnation;
}

void incarnation_history_scan(scan_t *scan, incarnation_history_t *self)
{
    self->count = 0;
    for (uint32_t count = scan_array(scan); count > 0 && !scan->failed; count--)
        append(self, incarnation_scan(scan));
    if (self->count == 0)
        scan_fail(scan);
}

incarnation_t *incarnation_history_current(incarnation_history_t *self)
{
    return &self->incarnations[self->count - 1];
}

void incarnation_history_append(incarnation_history_t *self, uid128_t id, uint64_t writes)
{
    uint64_t number = 1;
    if (self->count > 0) {
        incarnation_history_current(self)->writes = writes;
        number += incarnation_history_current(self)->number;
    }
    append(self, (incarnation_t){number, id, writes});
}

const char *incarnation_history_mismatch(const incarnation_history_t *self, const incarnation_t *seen)
{
    static const char rewound[] =
        "is older than when that host was last linked, so it was probably restored from a backup";
    if (self->incarnations[self->count - 1].number < seen->number)
        return rewound;
    for (size_t i = 0; i < self->count; i++) {
        const incarnation_t *incarnation = &self->incarnations[i];
        if (incarnation->number != seen->number)
            continue;
        if (!uid_equals(incarnation->id, seen->id))
            return "has a different history than when that host was last linked, so it is probably a clone or a "
                   "restored backup";
        /* The current incarnation may seem behind, because a ping on another link can overtake the greeting. */
        return i + 1 < self->count && incarnation->writes < seen->writes ? rewound : NULL;
    }
    return NULL;
}
