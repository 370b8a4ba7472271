#include "wire/batch.h"

#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "wire/login.h"

enum { BATCH_FIELDS = 13, LONGEST_NUMBER = 9 };

/* Far enough from overflow that times can be added and subtracted freely. */
#define TIME_LIMIT ((int64_t)1 << 60)

static int64_t within_limit(int64_t time_ms)
{
    return MAX(MIN(time_ms, TIME_LIMIT), -TIME_LIMIT);
}

static int64_t scan_time(scan_t *scan, int64_t none)
{
    return scan_nil(scan) ? none : within_limit(scan_int(scan));
}

/* The caller has reserved the space. */
static inline int write_reserved(void *at_p, const char *data, size_t size)
{
    char **at = at_p;
    memcpy(*at, data, size);
    *at += size;
    return 0;
}

#define RESERVED(at_p) (&(msgpack_packer){(at_p), write_reserved})

static void pack_time(char **at_p, int64_t time_ms, int64_t none)
{
    if (time_ms == none)
        msgpack_pack_nil(RESERVED(at_p));
    else
        msgpack_pack_int64(RESERVED(at_p), time_ms);
}

/* Messages that differ from their neighbours each have a head, so this checks for space once and inlines the packer. */
__attribute__((flatten)) void batch_pack_head(buffer_t *out, const batch_t *batch)
{
    const envelope_t *envelope = &batch->envelope;
    if (!buffer_reserve(out, 1 + BATCH_FIELDS * LONGEST_NUMBER + UID_SIZE + envelope->destination.size))
        return;
    char *at = out->data + out->size;
    msgpack_pack_array(RESERVED(&at), BATCH_FIELDS + (envelope->user.data != NULL));
    if (envelope->destination.data) {
        msgpack_pack_str(RESERVED(&at), envelope->destination.size);
        write_reserved(&at, envelope->destination.data, envelope->destination.size);
    } else {
        msgpack_pack_nil(RESERVED(&at));
    }
    msgpack_pack_bin(RESERVED(&at), UID_SIZE);
    write_reserved(&at, (const char *)envelope->origin.bytes, UID_SIZE);
    msgpack_pack_uint64(RESERVED(&at), envelope->sequence);
    msgpack_pack_uint8(RESERVED(&at), envelope->priority);
    if (envelope->persistent)
        msgpack_pack_true(RESERVED(&at));
    else
        msgpack_pack_false(RESERVED(&at));
    msgpack_pack_int64(RESERVED(&at), envelope->timestamp_ms);
    msgpack_pack_int64(RESERVED(&at), envelope->expiration_ms);
    msgpack_pack_int64(RESERVED(&at), envelope->delivery_time_ms);
    msgpack_pack_int64(RESERVED(&at), batch->born_ms);
    pack_time(&at, batch->expires_ms, NEVER);
    pack_time(&at, batch->due_ms, BATCH_AT_ONCE);
    msgpack_pack_uint32(RESERVED(&at), batch->count);
    msgpack_pack_bin(RESERVED(&at), batch->messages.size);
    out->size = (size_t)(at - out->data);
}

void batch_pack_tail(buffer_t *out, const batch_t *batch)
{
    if (batch->envelope.user.data)
        pack_str(out, batch->envelope.user);
}

void batch_pack(buffer_t *out, const batch_t *batch)
{
    batch_pack_head(out, batch);
    buffer_append(out, batch->messages.data, batch->messages.size);
    batch_pack_tail(out, batch);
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
    envelope->user = (slice_t){0};
    if (unknown_fields > 0) {
        slice_t user = scan_str_or_nil(scan);
        envelope->user = user.size > 0 ? user : (slice_t){0};
        scan_skip(scan, unknown_fields - 1);
    }
    /* Any part of a batch must be a valid batch too, so the last sequence number has the same limit as the first. */
    if (batch->count == 0 || envelope->sequence + batch->count - 1 > INT64_MAX ||
        envelope->destination.size >= NAME_BUFFER_SIZE || envelope->user.size > LOGIN_NAME_MOST)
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
