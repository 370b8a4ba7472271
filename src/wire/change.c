#include "wire/change.h"

#include "base/pack.h"

enum { ROW_FIELDS = 5 };

void row_pack(buffer_t *out, const row_t *row)
{
    pack_array(out, ROW_FIELDS + (row->shared_id != 0));
    pack_uint(out, row->queue);
    pack_uint(out, row->position);
    pack_uint(out, row->mean_size);
    if (row->marks.data)
        pack_bin(out, row->marks.data, row->marks.size);
    else
        pack_nil(out);
    batch_pack(out, &row->batch);
    if (row->shared_id != 0)
        pack_uint(out, row->shared_id);
}

bool row_scan(scan_t *scan, row_t *row)
{
    uint32_t unknown_fields = scan_fields(scan, ROW_FIELDS);
    row->queue = scan_uint_up_to(scan, INT64_MAX);
    row->position = scan_uint_up_to(scan, level_start(LEVEL_COUNT) - 1);
    row->mean_size = (uint32_t)scan_uint_up_to(scan, UINT32_MAX);
    row->marks = scan_nil(scan) ? (slice_t){0} : scan_bin(scan);
    if (batch_scan(scan, &row->batch) && row->marks.data && row->marks.size != row->batch.count * sizeof(uint16_t))
        scan_fail(scan);
    row->shared_id = unknown_fields > 0 ? scan_uint_up_to(scan, INT64_MAX) : 0;
    scan_skip(scan, unknown_fields - (unknown_fields > 0));
    return !scan->failed;
}

bool shared_put_scan(scan_t *fields, shared_put_t *put)
{
    put->id = scan_uint_up_to(fields, INT64_MAX);
    put->mean_size = (uint32_t)scan_uint_up_to(fields, UINT32_MAX);
    batch_scan(fields, &put->batch);
    put->places = scan_bin(fields);
    if (put->id == 0 || put->places.size == 0)
        scan_fail(fields);
    return !fields->failed;
}

void row_place_pack(buffer_t *out, row_place_t place, row_place_t *last)
{
    pack_int(out, (int64_t)(place.queue - last->queue));
    pack_int(out, (int64_t)(place.position - last->position));
    *last = place;
}

bool row_place_scan(scan_t *places, row_place_t *place)
{
    if (!scan_more(places))
        return false;
    place->queue += (uint64_t)scan_int(places);
    place->position += (uint64_t)scan_int(places);
    if (place->queue > INT64_MAX || place->position >= level_start(LEVEL_COUNT))
        scan_fail(places);
    return !places->failed;
}
