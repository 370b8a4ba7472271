/*
 * A message batch: messages that share an envelope and have consecutive sequence numbers. It is the unit on every link
 * and in the store.
 *
 *   batch = [destination, origin, sequence, priority, persistent, timestamp, expiration, delivery_time,
 *            born, expires, due, count, messages, user]
 *
 * `messages` is a bin of `count` encoded messages laid end to end. `born`, `expires` and `due` are on the boot clock of
 * the host that packed the batch, and the last two are nil when they do not apply. `user` is left off unless there is
 * one.
 */
#ifndef WIRE_BATCH_H
#define WIRE_BATCH_H

#include "base/clock.h"
#include "message/encoded_message.h"

enum {
    BATCH_MAX_COUNT = 4096,
    BATCH_TARGET_SIZE = 64 * 1024, /* where a sender ends a batch or a frame; one message may be larger */
};

#define BATCH_AT_ONCE INT64_MIN

typedef struct {
    envelope_t envelope;
    int64_t born_ms;
    int64_t expires_ms; /* or NEVER */
    int64_t due_ms;     /* or BATCH_AT_ONCE */
    uint32_t count;
    slice_t messages;
} batch_t;

void batch_pack(buffer_t *out, const batch_t *batch);
/* Packs what precedes the messages' bytes. The caller then appends exactly `messages.size` bytes, and the tail. */
void batch_pack_head(buffer_t *out, const batch_t *batch);
void batch_pack_tail(buffer_t *out, const batch_t *batch);
/* The batch points into the scanned bytes. Its messages are not validated. */
bool batch_scan(scan_t *scan, batch_t *batch);
/* Put the times on a clock that reads `offset_ms` more. */
void batch_shift_clock(batch_t *batch, int64_t offset_ms);

/* The compiler would call memcmp here, whose wide loads wait for the stores that have just made the envelope. */
static inline bool batch_has_origin(const batch_t *self, const uid128_t *origin)
{
    uint64_t own[2], other[2];
    memcpy(own, self->envelope.origin.bytes, sizeof own);
    memcpy(other, origin->bytes, sizeof other);
    return own[0] == other[0] && own[1] == other[1];
}

/* Whether `next` can join `open`, given that they have one destination. */
static inline bool batch_follows(const batch_t *open, const batch_t *next)
{
    const envelope_t *a = &open->envelope;
    const envelope_t *b = &next->envelope;
    return open->count < BATCH_MAX_COUNT && b->sequence == a->sequence + open->count &&
           b->timestamp_ms == a->timestamp_ms && next->born_ms == open->born_ms && b->priority == a->priority &&
           b->persistent == a->persistent && b->expiration_ms == a->expiration_ms &&
           b->delivery_time_ms == a->delivery_time_ms && next->expires_ms == open->expires_ms &&
           next->due_ms == open->due_ms && batch_has_origin(open, &b->origin) && slice_equals(b->user, a->user);
}

static inline bool batch_continues(const batch_t *open, const batch_t *next)
{
    return batch_follows(open, next) && slice_equals(open->envelope.destination, next->envelope.destination);
}

#endif
