#include "wire/run.h"

#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"

enum { RUN_FIELDS = 13 };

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

void run_pack_head(buffer_t *out, const run_t *run)
{
    const envelope_t *envelope = &run->envelope;
    pack_array(out, RUN_FIELDS);
    pack_str(out, envelope->destination);
    pack_uid(out, envelope->origin);
    pack_uint(out, envelope->sequence);
    pack_uint(out, envelope->priority);
    pack_bool(out, envelope->persistent);
    pack_int(out, envelope->timestamp_ms);
    pack_int(out, envelope->expiration_ms);
    pack_int(out, envelope->delivery_time_ms);
    pack_int(out, run->born_ms);
    pack_time(out, run->expires_ms, NEVER);
    pack_time(out, run->due_ms, RUN_AT_ONCE);
    pack_uint(out, run->count);
    msgpack_pack_bin(PACKER(out), run->items.size);
}

void run_pack(buffer_t *out, const run_t *run)
{
    run_pack_head(out, run);
    buffer_append(out, run->items.data, run->items.size);
}

bool run_scan(scan_t *scan, run_t *run)
{
    envelope_t *envelope = &run->envelope;
    uint32_t unknown_fields = scan_fields(scan, RUN_FIELDS);
    envelope->destination = scan_str(scan);
    envelope->origin = scan_uid(scan);
    envelope->sequence = scan_uint_up_to(scan, INT64_MAX);
    envelope->priority = (uint8_t)scan_uint_up_to(scan, PRIORITY_COUNT - 1);
    envelope->persistent = scan_bool(scan);
    envelope->timestamp_ms = scan_int(scan);
    envelope->expiration_ms = scan_int(scan);
    envelope->delivery_time_ms = scan_int(scan);
    run->born_ms = within_limit(scan_int(scan));
    run->expires_ms = scan_time(scan, NEVER);
    run->due_ms = scan_time(scan, RUN_AT_ONCE);
    run->count = (uint32_t)scan_uint_up_to(scan, RUN_MAX_COUNT);
    run->items = scan_bin(scan);
    if (unknown_fields > 0)
        scan_skip(scan, unknown_fields);
    /* Any part of a run must be a run too, so the last sequence number has the same limit as the first. */
    if (run->count == 0 || envelope->sequence + run->count - 1 > INT64_MAX ||
        envelope->destination.size >= NAME_BUFFER_SIZE)
        scan_fail(scan);
    return !scan->failed;
}

void run_shift_clock(run_t *run, int64_t offset_ms)
{
    offset_ms = within_limit(offset_ms);
    run->born_ms = within_limit(run->born_ms) + offset_ms;
    if (run->expires_ms != NEVER)
        run->expires_ms = within_limit(run->expires_ms) + offset_ms;
    if (run->due_ms != RUN_AT_ONCE)
        run->due_ms = within_limit(run->due_ms) + offset_ms;
}
