/*
 * This host's copy of the directory. It touches no socket, file, clock or thread. It takes entries from the store, this
 * host and other hosts, in any order and with any repeats, and returns the changes to store. Like CZMQ's containers, it
 * aborts when memory runs out.
 */
#ifndef DIRECTORY_CATALOG_H
#define DIRECTORY_CATALOG_H

#include "directory/entry.h"

typedef struct catalog catalog_t;

catalog_t *catalog_new(uid128_t host);
void catalog_destroy(catalog_t **self_p);
uid128_t catalog_host(const catalog_t *self);

/* Load a record that catalog_take_changes produced. */
zjms_err_t catalog_restore(catalog_t *self, slice_t key, slice_t value);
/* Write as this host; an absent value deletes. Writing what this host has written already changes nothing. */
void catalog_write(catalog_t *self, entry_kind_t kind, slice_t key, slice_t value);
/* Merge another host's entry. Returns false if the catalog already has that entry or a later one. */
bool catalog_merge(catalog_t *self, const entry_t *entry);
/* Delete this host's entries of `kind` that were restored and have not been written since. */
void catalog_delete_unconfirmed(catalog_t *self, entry_kind_t kind);

/* Returns the entry, or NULL if it is absent or deleted. The pointer is valid until the catalog changes. */
const entry_t *catalog_find(const catalog_t *self, entry_kind_t kind, slice_t key);
/* Like catalog_find, but it also returns a tombstone. */
const entry_t *catalog_find_any(const catalog_t *self, entry_kind_t kind, slice_t key);
/* Visit the entries of `kind`, tombstones included. `visit` may write only the one that it is given. */
void catalog_each(const catalog_t *self, entry_kind_t kind, void (*visit)(void *user, const entry_t *entry),
                  void *user);

/* Mark the current tombstones, and return whether there are any. Sweep them once every member has seen them. */
bool catalog_mark_tombstones(catalog_t *self);
void catalog_sweep_tombstones(catalog_t *self);

/*
 * Append what has changed since the last call: to `records` pairs of a store key as bin and a value as bin or nil, and
 * to `entries` the entries themselves. Tombstones are kept only while the cluster has another member that needs them.
 */
void catalog_take_changes(catalog_t *self, buffer_t *records, buffer_t *entries);

#endif
