/* Open addressing with linear probing. The table is at most half full, and a removal closes its gap. */
#include "base/containers/key_table.h"

#include <stdlib.h>

enum { FIRST_BITS = 4, HASH_BITS = 64 };

static uint64_t mix(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15U;
    return value ^ value >> 32;
}

uint64_t key_table_hash(const key_table_t *self, slice_t key)
{
    uint64_t hash = mix(self->seed + key.size), word = 0;
    if (key.size < sizeof word) {
        for (size_t i = 0; i < key.size; i++)
            word = word << 8 | (uint8_t)key.data[i];
        return mix(mix(hash ^ word));
    }
    for (size_t at = 0; at + sizeof word < key.size; at += sizeof word) {
        memcpy(&word, key.data + at, sizeof word);
        hash = mix(hash ^ word);
    }
    memcpy(&word, key.data + key.size - sizeof word, sizeof word);
    return mix(mix(hash ^ word));
}

static size_t after(const key_table_t *self, size_t index)
{
    return (index + 1) & (self->capacity - 1);
}

void *key_table_find(const key_table_t *self, slice_t key, uint64_t hash)
{
    if (!self->slots)
        return NULL;
    for (size_t i = hash >> self->shift; self->slots[i].item; i = after(self, i))
        if (self->slots[i].hash == hash && slice_equals(*(const slice_t *)self->slots[i].item, key))
            return self->slots[i].item;
    return NULL;
}

const void *key_table_guess(const key_table_t *self, uint64_t hash)
{
    if (!self->slots)
        return NULL;
    size_t i = hash >> self->shift;
    while (self->slots[i].item && self->slots[i].hash != hash)
        i = after(self, i);
    return self->slots[i].item;
}

/* With a NULL item, this finds the free slot for the hash. */
static size_t index_of(const key_table_t *self, const void *item, uint64_t hash)
{
    size_t i = hash >> self->shift;
    while (self->slots[i].item != item)
        i = after(self, i);
    return i;
}

static bool resize(key_table_t *self, unsigned bits)
{
    key_table_t old = *self;
    key_slot_t *slots = calloc((size_t)1 << bits, sizeof *slots);
    if (!slots)
        return false;
    self->slots = slots;
    self->capacity = (size_t)1 << bits;
    self->shift = HASH_BITS - bits;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].item)
            slots[index_of(self, NULL, old.slots[i].hash)] = old.slots[i];
    free(old.slots);
    return true;
}

bool key_table_add(key_table_t *self, void *item, uint64_t hash)
{
    if (self->count >= self->capacity / 2 && !resize(self, self->slots ? HASH_BITS - self->shift + 1 : FIRST_BITS))
        return false;
    self->slots[index_of(self, NULL, hash)] = (key_slot_t){hash, item};
    self->count++;
    return true;
}

void key_table_replace(key_table_t *self, const void *old, void *item, uint64_t hash)
{
    self->slots[index_of(self, old, hash)].item = item;
}

void key_table_remove(key_table_t *self, const void *item)
{
    size_t mask = self->capacity - 1;
    size_t gap = index_of(self, item, key_table_hash(self, *(const slice_t *)item));
    for (size_t i = after(self, gap); self->slots[i].item; i = after(self, i)) {
        size_t first = self->slots[i].hash >> self->shift;
        if (((i - first) & mask) >= ((i - gap) & mask)) {
            self->slots[gap] = self->slots[i];
            gap = i;
        }
    }
    self->slots[gap].item = NULL;
    self->count--;
}

void key_table_clear(key_table_t *self, void (*destroy)(void *item))
{
    for (size_t i = 0; destroy && i < self->capacity; i++)
        if (self->slots[i].item)
            destroy(self->slots[i].item);
    free(self->slots);
    *self = (key_table_t){.seed = self->seed};
}

/* At an empty slot, every item whose search starts at or before it has been passed. So the cursor can be a hash. */
bool key_table_walk(const key_table_t *self, uint64_t *cursor, bool (*visit)(void *user, void *item), void *user)
{
    bool wants_more = true;
    for (size_t step = *cursor >> self->shift; self->slots; step++) {
        size_t i = step & (self->capacity - 1);
        const key_slot_t *slot = &self->slots[i];
        if (!slot->item && step + 1 >= self->capacity)
            break;
        if (!slot->item && !wants_more) {
            *cursor = (uint64_t)(step + 1) << self->shift;
            return true;
        }
        bool has_wrapped = slot->hash >> self->shift > i;
        if (slot->item && slot->hash >= *cursor && has_wrapped == (step >= self->capacity))
            wants_more &= visit(user, slot->item);
    }
    return false;
}
