/* One kept value: its memory, its place in the table and its record in the store. */
#ifndef QUEUE_VALUES_VALUE_H
#define QUEUE_VALUES_VALUE_H

#include "queue/values/state.h"

/*
 * Keep message `index` of the batch as the key's value, in place of `old`, which may be NULL and may be freed. An empty
 * `message` makes a tombstone. It does not change the store.
 */
kept_value_t *value_put(engine_t *engine, kept_value_t *old, slice_t key, uint64_t hash, const batch_t *batch,
                        uint32_t index, slice_t message);
/* Return how much more memory value_put would take. `message_size` includes the user. */
uint64_t value_growth(const kept_value_t *old, slice_t key, size_t message_size);
/* Store a persistent value. For any other, remove the older one from the store, so that a crash cannot bring it back.
 */
void value_save(engine_t *engine, kept_value_t *self);
/* The values now depend on the changes so far, so no snapshot may show them before those are synced. */
void values_note_change(engine_t *engine);
/* Remove it from the table and the store. */
void value_delete(engine_t *engine, kept_value_t *self);
/* Give it the next notice, so that the other hosts are told of it again. */
void value_renew_notice(engine_t *engine, kept_value_t *self);
uint64_t value_memory(const kept_value_t *self);
/* The result points into the value. */
last_value_t value_describe(const kept_value_t *self);

static inline bool value_is_present(const engine_t *engine, const kept_value_t *self)
{
    return self->size > 0 && self->expires_ms > engine->now_ms;
}

/* An absent `key` matches every key. */
static inline bool value_matches(const kept_value_t *self, slice_t pattern, slice_t key)
{
    return name_matches(pattern, key_destination(self->key)) && (!key.data || slice_equals(key, key_text(self->key)));
}

#endif
