/*
 * This host's links to the others of its group: one to each, shared by the engine and the directory. Driven like the
 * router: mesh_read, other work, mesh_flush, and again by mesh_deadline.
 */
#ifndef DISPATCHER_MESH_H
#define DISPATCHER_MESH_H

#include "directory/entry.h"

struct dispatcher;
typedef struct mesh mesh_t;

/* Read the key and listen. Nobody is answered before mesh_start. Call mesh_destroy even after a failure. */
zjms_err_t mesh_new(struct dispatcher *dispatcher, mesh_t **self_p);
/* The engine must be gone first, or have no links. */
void mesh_destroy(mesh_t **self_p);

/* Take back a KEY_LINEAGE or KEY_SEEN record. False when it is malformed. */
bool mesh_restore(mesh_t *self, slice_t key, slice_t value);
/* `writes` is the store's sequence as it was found. */
void mesh_start(mesh_t *self, uint64_t writes);
/* End every link, and make no more. */
void mesh_stop(mesh_t *self);

/* An edge-triggered descriptor. When it fires, call mesh_signal. */
int mesh_fd(const mesh_t *self);
void mesh_signal(mesh_t *self);
void mesh_pause(mesh_t *self, bool paused);
/* True when the engine or the directory was given anything. */
bool mesh_read(mesh_t *self);
void mesh_flush(mesh_t *self);
/* Ask last of all before sleeping. It may be now. */
int64_t mesh_deadline(mesh_t *self);

/* For naming_handler_t. */
void mesh_tell(mesh_t *self, uint64_t number, slice_t commands);
void mesh_learn(mesh_t *self, uid128_t host, const entry_t *entry);

/* Some address has yet to be tried for the first time. */
bool mesh_is_joining(const mesh_t *self);
/* Every address in `peers` is linked, or is this host's own. */
bool mesh_has_found_peers(const mesh_t *self);
uint64_t mesh_links_made(const mesh_t *self);
/* Some host is linked, and none refuses this one. */
bool mesh_is_accepted(const mesh_t *self);

/* The rows of peer.list. */
void mesh_pack_peers(const mesh_t *self, buffer_t *out);
/* Append name and value pairs of a map, and return how many. */
uint32_t mesh_pack_status(const mesh_t *self, buffer_t *out);

#endif
