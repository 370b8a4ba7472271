#include "queue/values/value.h"

#include "queue/core/write_batch.h"

/* Capacities are rounded up, so that a message that is a little longer than the last still fits. */
enum { CAPACITY_STEP = 32, ALLOCATOR_OVERHEAD = 16 };

static uint32_t capacity_for(size_t size)
{
    return (uint32_t)((size + CAPACITY_STEP - 1) / CAPACITY_STEP * CAPACITY_STEP);
}

static uint64_t memory_for(slice_t key, uint32_t capacity)
{
    return sizeof(kept_value_t) + key.size + capacity + ALLOCATOR_OVERHEAD + KEY_TABLE_ITEM_COST;
}

uint64_t value_memory(const kept_value_t *self)
{
    return memory_for(self->key, self->capacity);
}

uint64_t value_growth(const kept_value_t *old, slice_t key, size_t message_size)
{
    return old ? less_or_zero(capacity_for(message_size), old->capacity) : memory_for(key, capacity_for(message_size));
}

static void unlist(values_state_t *all, kept_value_t *self)
{
    LIST_EACH (notified_host_t, notified, &all->notified_hosts, link)
        if (notified->last_sent == &self->link)
            notified->last_sent = self->link.previous;
    list_remove(&self->link);
}

void value_renew_notice(engine_t *engine, kept_value_t *self)
{
    unlist(engine->values, self);
    self->notice = ++engine->values->last_notice;
    list_append(&engine->values->values, &self->link);
}

static kept_value_t *allocate(engine_t *engine, kept_value_t *old, slice_t key, uint64_t hash, uint32_t capacity)
{
    values_state_t *all = engine->values;
    kept_value_t *self = must_have(malloc(sizeof *self + key.size + capacity));
    *self = (kept_value_t){.key = {self->bytes, key.size}, .capacity = capacity};
    memcpy(self->bytes, key.data, key.size);
    engine->key_bytes += value_memory(self);
    if (!old) {
        if (!key_table_add(&all->table, self, hash))
            abort();
        value_renew_notice(engine, self);
        return self;
    }
    self->notice = old->notice;
    self->stamp_ms = old->stamp_ms;
    self->is_stored = old->is_stored;
    list_append(&old->link, &self->link);
    unlist(all, old);
    key_table_replace(&all->table, old, self, hash);
    engine->key_bytes -= value_memory(old);
    free(old);
    return self;
}

kept_value_t *value_put(engine_t *engine, kept_value_t *old, slice_t key, uint64_t hash, const batch_t *batch,
                        uint32_t index, slice_t message)
{
    slice_t user = message.size > 0 ? batch->envelope.user : (slice_t){0};
    uint32_t capacity = capacity_for(message.size + user.size);
    bool fits = old && capacity <= old->capacity && capacity >= old->capacity / 2;
    kept_value_t *self = fits ? old : allocate(engine, old, key, hash, capacity);
    self->origin = batch->envelope.origin;
    self->sequence = batch->envelope.sequence + index;
    self->timestamp_ms = batch->envelope.timestamp_ms;
    self->expiration_ms = batch->envelope.expiration_ms;
    self->delivery_time_ms = batch->envelope.delivery_time_ms;
    self->born_ms = batch->born_ms;
    self->expires_ms = batch->expires_ms;
    self->due_ms = batch->due_ms;
    self->priority = batch->envelope.priority;
    self->persistent = batch->envelope.persistent;
    self->size = (uint32_t)message.size;
    if (message.size > 0)
        memcpy(self->bytes + self->key.size, message.data, message.size);
    self->user_size = (uint8_t)user.size;
    if (user.size > 0)
        memcpy(self->bytes + self->key.size + message.size, user.data, user.size);
    return self;
}

last_value_t value_describe(const kept_value_t *self)
{
    const char *user = self->user_size > 0 ? self->bytes + self->key.size + self->size : NULL;
    return (last_value_t){.key = self->key,
                          .stamp_ms = self->stamp_ms,
                          .batch = {.envelope = {.destination = key_destination(self->key),
                                                 .user = {user, self->user_size},
                                                 .origin = self->origin,
                                                 .sequence = self->sequence,
                                                 .priority = self->priority,
                                                 .persistent = self->persistent,
                                                 .timestamp_ms = self->timestamp_ms,
                                                 .expiration_ms = self->expiration_ms,
                                                 .delivery_time_ms = self->delivery_time_ms},
                                    .born_ms = self->born_ms,
                                    .expires_ms = self->expires_ms,
                                    .due_ms = self->due_ms,
                                    .count = self->size > 0,
                                    .messages = {self->bytes + self->key.size, self->size}}};
}

void values_note_change(engine_t *engine)
{
    engine->values->write_batch = write_batch_pending(engine);
}

static void unstore(engine_t *engine, kept_value_t *self)
{
    if (!self->is_stored)
        return;
    write_batch_unset_record(engine, RECORD_LAST_VALUE, self->key);
    values_note_change(engine);
    self->is_stored = false;
}

/* record = [clocks, value] */
void value_save(engine_t *engine, kept_value_t *self)
{
    if (!self->persistent) {
        unstore(engine, self);
        return;
    }
    buffer_t record = {0};
    last_value_t value = value_describe(self);
    pack_array(&record, 2);
    engine_pack_clocks(engine, &record);
    last_value_pack(&record, &value);
    write_batch_set_record(engine, RECORD_LAST_VALUE, self->key, &record, NEVER);
    values_note_change(engine);
    self->is_stored = true;
}

void value_delete(engine_t *engine, kept_value_t *self)
{
    values_state_t *all = engine->values;
    unstore(engine, self);
    unlist(all, self);
    key_table_remove(&all->table, self);
    engine->key_bytes -= value_memory(self);
    free(self);
    if (all->table.count == 0)
        key_table_clear(&all->table, NULL);
}
