/*
 * The directory's pure core: the entries that this host knows. It touches no socket, file, clock or thread. Entries go
 * in from the store, from this host and from others, in any order and any number of times; changes to store come out.
 * Like CZMQ's containers, it aborts when memory runs out.
 */
#ifndef DIRECTORY_CATALOG_H
#define DIRECTORY_CATALOG_H

#include "directory/entry.h"

typedef struct catalog catalog_t;

catalog_t *catalog_new(uid128_t host);
void catalog_destroy(catalog_t **self_p);
uid128_t catalog_host(const catalog_t *self);

/* Take back a record that catalog_take_changes gave out. */
zjms_err_t catalog_restore(catalog_t *self, slice_t key, slice_t value);
/* Write as this host; an absent value deletes. Writing what this host has written already changes nothing. */
void catalog_write(catalog_t *self, entry_kind_t kind, slice_t key, slice_t value);
/* Take in another host's entry. False when it is old news. */
bool catalog_merge(catalog_t *self, const entry_t *entry);
/* Delete this host's entries of `kind` that were restored and have not been written since. */
void catalog_delete_unconfirmed(catalog_t *self, entry_kind_t kind);

/* The living entry, or NULL. It is lent until the catalog changes. */
const entry_t *catalog_find(const catalog_t *self, entry_kind_t kind, slice_t key);
/* The same, but a tombstone counts. */
const entry_t *catalog_find_any(const catalog_t *self, entry_kind_t kind, slice_t key);
/* Visit the entries of `kind`, tombstones included. `visit` may write only the one that it is given. */
void catalog_each(const catalog_t *self, entry_kind_t kind, void (*visit)(void *user, const entry_t *entry),
                  void *user);

/* Mark the present tombstones, and say whether there are any. Once every member has seen those, sweep them away. */
bool catalog_mark_tombstones(catalog_t *self);
void catalog_sweep_tombstones(catalog_t *self);

/*
 * Append what has changed since the last call: to `records` pairs of a store key as bin and a value as bin or nil, and
 * to `entries` the entries themselves. Tombstones are kept only while the group has another member to hear of them.
 */
void catalog_take_changes(catalog_t *self, buffer_t *records, buffer_t *entries);

#endif
