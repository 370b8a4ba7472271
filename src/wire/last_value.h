/*
 * The keys of messages, for last values and conflation.
 *
 * A key is the destination, a NUL, and the value of the key property as text. So 7 and "7" are one key, and two topics
 * never share one. VERB_LAST_VALUES returns values laid end to end:
 *
 *   value = [key as bin, stamp, batch of one message | nil, key property | nil]
 *
 * The stamp is the wall clock when the dispatcher took the message. If two hosts have a key, the higher stamp wins, and
 * after that the higher host id. Nil stands for a value that is removed, expired or not selected, which still wins.
 * The key property may be nil if an earlier value of the same topic has it.
 */
#ifndef WIRE_LAST_VALUE_H
#define WIRE_LAST_VALUE_H

#include "wire/batch.h"

/* A message in which this is true removes its key. */
#define PROPERTY_REMOVE_KEY "JMS_zjms_remove"

/* Append the message's key. Returns false, and appends nothing, if the property is missing or null. */
bool message_key_append(buffer_t *out, slice_t destination, const encoded_message_t *encoded, slice_t property);
bool message_removes_key(const encoded_message_t *encoded);

/*
 * Append the key by which a slow subscriber's messages are conflated. A topic with no `property` is one key. Returns
 * false for a message that is never conflated: one that is delayed, or lacks the property.
 */
bool conflation_key_append(buffer_t *out, const batch_t *batch, const encoded_message_t *encoded, slice_t property);

static inline slice_t key_destination(slice_t key)
{
    return (slice_t){key.data, strnlen(key.data, key.size)};
}

static inline slice_t key_text(slice_t key)
{
    size_t size = key_destination(key).size;
    return slice_after(key, size + (size < key.size));
}

typedef struct {
    slice_t key;
    int64_t stamp_ms;
    batch_t batch; /* its count is 0 for nil */
    slice_t property;
} last_value_t;

void last_value_pack(buffer_t *out, const last_value_t *value);
/* The value points into the scanned bytes. */
bool last_value_scan(scan_t *scan, last_value_t *value);

static inline bool stamp_is_later(int64_t stamp_ms, uid128_t host, int64_t other_stamp_ms, uid128_t other_host)
{
    return stamp_ms != other_stamp_ms ? stamp_ms > other_stamp_ms : memcmp(host.bytes, other_host.bytes, UID_SIZE) > 0;
}

/* For sorting messages into the order in which they were sent. */
int batch_compare_sent(const batch_t *a, const batch_t *b);

#endif
