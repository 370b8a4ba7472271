#include "link/sub/snapshot.h"

#include <stdlib.h>

#include "base/containers/key_table.h"
#include "base/numbers.h"

#define NO_VALUE SIZE_MAX

/* The newest that any host had for one key. */
typedef struct {
    slice_t key;
    uid128_t host;
    int64_t stamp_ms;
    size_t value; /* its index among the values, or NO_VALUE if there is nothing to deliver */
    uid128_t origin;
    uint64_t sequence;
    int64_t born_ms;
    char bytes[];
} known_key_t;

typedef struct {
    slice_t topic;
    slice_t property;
    char bytes[];
} keyed_topic_t;

struct snapshot {
    key_table_t topics;
    uid128_t excluded;
    bool is_incomplete;
    key_table_t keys;
    buffer_t values; /* of snapshot_value_t; one that has lost to another host's has no block */
    int64_t newest_timestamp_ms;
    buffer_t scratch;
};

zjms_err_t snapshot_new(uid128_t excluded, snapshot_t **self_p)
{
    snapshot_t *self = *self_p = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (snapshot_t){.excluded = excluded, .keys.seed = (uintptr_t)self, .newest_timestamp_ms = INT64_MIN};
    return ZJMS_OK;
}

static snapshot_value_t *values_of(const snapshot_t *self, size_t *count_p)
{
    *count_p = self->values.size / sizeof(snapshot_value_t);
    return (snapshot_value_t *)(void *)self->values.data;
}

void snapshot_release_values(snapshot_t *self)
{
    size_t count;
    const snapshot_value_t *values = values_of(self, &count);
    for (size_t i = 0; i < count; i++)
        block_release(values[i].block);
    buffer_free(&self->values);
}

void snapshot_destroy(snapshot_t **self_p)
{
    snapshot_t *self = *self_p;
    if (!self)
        return;
    snapshot_release_values(self);
    key_table_clear(&self->keys, free);
    key_table_clear(&self->topics, free);
    buffer_free(&self->scratch);
    free(self);
    *self_p = NULL;
}

static known_key_t *add_key(snapshot_t *self, slice_t key, uint64_t hash)
{
    known_key_t *known = malloc(sizeof *known + key.size);
    if (known) {
        *known = (known_key_t){.key = {known->bytes, key.size}, .value = NO_VALUE};
        memcpy(known->bytes, key.data, key.size);
    }
    if (known && key_table_add(&self->keys, known, hash))
        return known;
    free(known);
    return NULL;
}

static bool add_topic(snapshot_t *self, slice_t topic, slice_t property)
{
    if (property.size == 0 || key_table_lookup(&self->topics, topic))
        return true;
    keyed_topic_t *added = malloc(sizeof *added + topic.size + property.size);
    if (added) {
        added->topic = (slice_t){memcpy(added->bytes, topic.data, topic.size), topic.size};
        added->property = (slice_t){memcpy(added->bytes + topic.size, property.data, property.size), property.size};
    }
    if (added && key_table_add(&self->topics, added, key_table_hash(&self->topics, topic)))
        return true;
    free(added);
    return false;
}

static bool add_value(snapshot_t *self, uid128_t host, const last_value_t *value, block_t *block, int64_t now_ms)
{
    uint64_t hash = key_table_hash(&self->keys, value->key);
    known_key_t *known = key_table_find(&self->keys, value->key, hash);
    if (known && stamp_is_later(known->stamp_ms, known->host, value->stamp_ms, host))
        return true;
    if (!buffer_reserve(&self->values, sizeof(snapshot_value_t)) ||
        (!known && !(known = add_key(self, value->key, hash))))
        return false;
    size_t count;
    snapshot_value_t *values = values_of(self, &count);
    if (known->value != NO_VALUE) {
        block_release(values[known->value].block);
        values[known->value].block = NULL;
    }
    const envelope_t *envelope = &value->batch.envelope;
    known->host = host;
    known->stamp_ms = value->stamp_ms;
    known->value = value->batch.count == 0 || uid_equals(envelope->origin, self->excluded) ? NO_VALUE : count;
    known->origin = envelope->origin;
    known->sequence = envelope->sequence;
    /* An error in the estimate of another host's clock must not hide what is published from now on. */
    known->born_ms = MIN(value->batch.born_ms, now_ms);
    if (known->value == NO_VALUE)
        return true;
    self->newest_timestamp_ms = MAX(self->newest_timestamp_ms, envelope->timestamp_ms);
    buffer_append(&self->values, &(snapshot_value_t){value->batch, block_retain(block)}, sizeof(snapshot_value_t));
    return true;
}

zjms_err_t snapshot_add(snapshot_t *self, uid128_t host, int64_t offset_ms, slice_t values, block_t *block)
{
    last_value_t value;
    int64_t now_ms = clock_boot_ms();
    for (scan_t scan = scan_of(values); scan_more(&scan);) {
        if (!last_value_scan(&scan, &value))
            return error_set(ZJMS_EPROTOCOL, "the last values that the dispatcher sent are malformed");
        batch_shift_clock(&value.batch, offset_ms);
        if (!add_topic(self, key_destination(value.key), value.property) ||
            !add_value(self, host, &value, block, now_ms))
            return error_no_memory();
    }
    return ZJMS_OK;
}

void snapshot_set_incomplete(snapshot_t *self)
{
    self->is_incomplete = true;
}

bool snapshot_is_incomplete(const snapshot_t *self)
{
    return self->is_incomplete;
}

static int compare_sent(const void *a, const void *b)
{
    return batch_compare_sent(&((const snapshot_value_t *)a)->batch, &((const snapshot_value_t *)b)->batch);
}

const snapshot_value_t *snapshot_values(snapshot_t *self, size_t *count_p)
{
    size_t count;
    snapshot_value_t *values = values_of(self, &count);
    *count_p = 0;
    for (size_t i = 0; i < count; i++)
        if (values[i].block)
            values[(*count_p)++] = values[i];
    self->values.size = *count_p * sizeof *values;
    if (*count_p > 1)
        qsort(values, *count_p, sizeof *values, compare_sent);
    return values;
}

bool snapshot_may_cover(const snapshot_t *self, const envelope_t *envelope)
{
    return envelope->timestamp_ms <= self->newest_timestamp_ms;
}

bool snapshot_covers(snapshot_t *self, const envelope_t *envelope, uint32_t index, const encoded_message_t *encoded,
                     int64_t published_ms)
{
    if (!snapshot_may_cover(self, envelope))
        return false;
    const keyed_topic_t *topic = key_table_lookup(&self->topics, envelope->destination);
    buffer_clear(&self->scratch);
    if (!topic || !message_key_append(&self->scratch, envelope->destination, encoded, topic->property))
        return false;
    const known_key_t *known = key_table_lookup(&self->keys, buffer_slice(&self->scratch));
    if (!known || known->value == NO_VALUE)
        return false;
    return uid_equals(known->origin, envelope->origin) ? envelope->sequence + index <= known->sequence
                                                       : published_ms < known->born_ms;
}
