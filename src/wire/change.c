#include "wire/change.h"

#include "base/pack.h"

enum { ROW_FIELDS = 5 };

void row_pack(buffer_t *out, const row_t *row)
{
    pack_array(out, ROW_FIELDS);
    pack_uint(out, row->queue);
    pack_uint(out, row->position);
    pack_uint(out, row->mean_size);
    if (row->marks.data)
        pack_bin(out, row->marks.data, row->marks.size);
    else
        pack_nil(out);
    batch_pack(out, &row->batch);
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
    scan_skip(scan, unknown_fields);
    return !scan->failed;
}
