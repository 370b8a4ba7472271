/*
 * A hash table of items, each of which starts with a slice_t that is its key. All zeros is an empty one.
 *
 * It is used for every message on a topic with keys, where zhashx's allocation and pointer chasing for each item would
 * halve the rate. The caller owns the items, and passes each key's hash so that it can prefetch.
 */
#ifndef BASE_CONTAINERS_KEY_TABLE_H
#define BASE_CONTAINERS_KEY_TABLE_H

#include <stdint.h>

#include "base/slice.h"

typedef struct {
    uint64_t hash;
    void *item; /* NULL in an empty slot */
} key_slot_t;

typedef struct {
    key_slot_t *slots;
    size_t capacity;
    size_t count;
    unsigned shift; /* a hash shifted by this gives its first slot, so the slots are roughly in order of hash */
    /* Set it while the table is empty. Filling a table in the order of another with the same seed would be slow. */
    uint64_t seed;
} key_table_t;

/* What an item adds to the table's own memory, at most. */
enum { KEY_TABLE_ITEM_COST = 4 * sizeof(key_slot_t) };

uint64_t key_table_hash(const key_table_t *self, slice_t key);
void *key_table_find(const key_table_t *self, slice_t key, uint64_t hash);
/* The item that key_table_find is likely to give, found without reading any item. */
const void *key_table_guess(const key_table_t *self, uint64_t hash);
/* No item may have its key yet. Returns false without memory. */
bool key_table_add(key_table_t *self, void *item, uint64_t hash);
/* Put `item` in the place of `old`, which has the same key. */
void key_table_replace(key_table_t *self, const void *old, void *item, uint64_t hash);
void key_table_remove(key_table_t *self, const void *item);
/* Empty the table. `destroy` gets each item, and may be NULL. */
void key_table_clear(key_table_t *self, void (*destroy)(void *item));

/*
 * Visit the items from `*cursor` on, which is 0 at first. Soon after `visit` has returned false it stops, sets the
 * cursor and returns true. The table may change between two calls: an item that stays in it is visited exactly once.
 */
bool key_table_walk(const key_table_t *self, uint64_t *cursor, bool (*visit)(void *user, void *item), void *user);

static inline void *key_table_lookup(const key_table_t *self, slice_t key)
{
    return key_table_find(self, key, key_table_hash(self, key));
}

/* The slot where a search starts, for prefetching. NULL if the table has none. */
static inline const key_slot_t *key_table_first_slot(const key_table_t *self, uint64_t hash)
{
    return self->slots ? &self->slots[hash >> self->shift] : NULL;
}

#endif
