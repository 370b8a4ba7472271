#include "wire/batch.h"

#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"

enum { BATCH_FIELDS = 13 };

/* Far enough from overflow that times can be added and subtracted freely. */
#define TIME_LIMIT ((int64_t)1 << 60)

static void pack_time(buffer_t *out, int64_t time_ms, int64_t none)
{
    if (time_ms == none)
        pack_nil(out);
    else
        pack_int(out, time_ms);
}

static int64_t within_limit(int64_t time_ms)
{
    return MAX(MIN(time_ms, TIME_LIMIT), -TIME_LIMIT);
}

static int64_t scan_time(scan_t *scan, int64_t none)
{
    return scan_nil(scan) ? none : within_limit(scan_int(scan));
}

void batch_pack_head(buffer_t *out, const batch_t *batch)
{
    const envelope_t *envelope = &batch->envelope;
    pack_array(out, BATCH_FIELDS);
    pack_str(out, envelope->destination);
    pack_uid(out, envelope->origin);
    pack_uint(out, envelope->sequence);
    pack_uint(out, envelope->priority);
    pack_bool(out, envelope->persistent);
    pack_int(out, envelope->timestamp_ms);
    pack_int(out, envelope->expiration_ms);
    pack_int(out, envelope->delivery_time_ms);
    pack_int(out, batch->born_ms);
    pack_time(out, batch->expires_ms, NEVER);
    pack_time(out, batch->due_ms, BATCH_AT_ONCE);
    pack_uint(out, batch->count);
    msgpack_pack_bin(PACKER(out), batch->messages.size);
}

void batch_pack(buffer_t *out, const batch_t *batch)
{
    batch_pack_head(out, batch);
    buffer_append(out, batch->messages.data, batch->messages.size);
}

bool batch_scan(scan_t *scan, batch_t *batch)
{
    envelope_t *envelope = &batch->envelope;
    uint32_t unknown_fields = scan_fields(scan, BATCH_FIELDS);
    envelope->destination = scan_str(scan);
    envelope->origin = scan_uid(scan);
    envelope->sequence = scan_uint_up_to(scan, INT64_MAX);
    envelope->priority = (uint8_t)scan_uint_up_to(scan, PRIORITY_COUNT - 1);
    envelope->persistent = scan_bool(scan);
    envelope->timestamp_ms = scan_int(scan);
    envelope->expiration_ms = scan_int(scan);
    envelope->delivery_time_ms = scan_int(scan);
    batch->born_ms = within_limit(scan_int(scan));
    batch->expires_ms = scan_time(scan, NEVER);
    batch->due_ms = scan_time(scan, BATCH_AT_ONCE);
    batch->count = (uint32_t)scan_uint_up_to(scan, BATCH_MAX_COUNT);
    batch->messages = scan_bin(scan);
    if (unknown_fields > 0)
        scan_skip(scan, unknown_fields);
    /* Any part of a batch must be a valid batch too, so the last sequence number has the same limit as the first. */
    if (batch->count == 0 || envelope->sequence + batch->count - 1 > INT64_MAX ||
        envelope->destination.size >= NAME_BUFFER_SIZE)
        scan_fail(scan);
    return !scan->failed;
}

void batch_shift_clock(batch_t *batch, int64_t offset_ms)
{
    offset_ms = within_limit(offset_ms);
    batch->born_ms = within_limit(batch->born_ms) + offset_ms;
    if (batch->expires_ms != NEVER)
        batch->expires_ms = within_limit(batch->expires_ms) + offset_ms;
    if (batch->due_ms != BATCH_AT_ONCE)
        batch->due_ms = within_limit(batch->due_ms) + offset_ms;
}
