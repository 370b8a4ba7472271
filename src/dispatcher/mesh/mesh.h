/*
 * This host's links to the other hosts of the cluster: one to each, shared by the engine and the directory. Drive it
 * like a router: mesh_read, then other work, then mesh_flush, and again by mesh_deadline.
 */
#ifndef DISPATCHER_MESH_MESH_H
#define DISPATCHER_MESH_MESH_H

#include "base/config/settings.h"
#include "directory/entry.h"
#include "dispatcher/net/peer.h"
#include "queue/engine.h"
#include "wire/command.h"

typedef struct mesh mesh_t;

typedef struct {
    const settings_t *settings; /* must outlive the mesh */
    int wake_fd;                /* as for router_new */
} mesh_config_t;

/* How the mesh reaches the engine, the directory and the store. `client` is what `link_up` returned. */
typedef struct {
    void *user;
    /* A link has become the active one to `host`. */
    void *(*link_up)(void *user, peer_t *peer, uid128_t host, const char *label);
    void (*link_down)(void *user, peer_t *peer, void *client);
    /* A command has arrived on an active link. The mesh keeps pings to itself. */
    void (*command)(void *user, peer_t *peer, void *client, command_t *command);
    void (*congested)(void *user, void *client, bool congested);

    /* Store one of the mesh's records. Returns the number of its write batch, to give to `is_synced`. */
    uint64_t (*put_record)(void *user, slice_t key, slice_t value);
    bool (*is_synced)(void *user, uint64_t write_batch);
    /* How many writes the store has synced since it was created. */
    uint64_t (*synced_writes)(void *user);

    /* While this host is retiring, the mesh polls `is_drained`, and calls `drained` once it has stayed true. */
    bool (*is_drained)(void *user);
    void (*drained)(void *user);
} mesh_handler_t;

/* What this host tells the others about itself. */
typedef struct {
    uid128_t host;
    uid128_t incarnation;
    const char *label; /* must outlive the mesh */
    uint64_t lease_id; /* the same for dispatchers that share a lease, and 0 with none */
} mesh_identity_t;

/* Check that the `beacon` setting names an interface that can broadcast. It needs no mesh. */
zjms_err_t mesh_check_beacon(const settings_t *settings);

/* Read the key and listen. No host is answered before mesh_start. Call mesh_destroy even after a failure. */
zjms_err_t mesh_new(const mesh_config_t *config, const mesh_handler_t *handler, mesh_t **self_p);
/* It calls no handler, so destroy the engine first, or call mesh_stop. */
void mesh_destroy(mesh_t **self_p);

/* Whether a directory record in the store is one that the mesh wrote. */
bool mesh_owns_record(slice_t key);
/* Load such a record at startup. Returns false when it is malformed. */
bool mesh_restore(mesh_t *self, slice_t key, slice_t value);
/* Call it before mesh_learn. `writes` is how many writes the store had synced when it was opened. */
void mesh_start(mesh_t *self, const mesh_identity_t *identity, uint64_t writes);
/* End every link, and make no more. */
void mesh_stop(mesh_t *self);
/* Tell the other hosts these destination settings, after a reload. It keeps no pointer to them. */
void mesh_set_settings(mesh_t *self, const settings_t *settings);
/* Tell the other hosts of this one's standbys, given as their addresses with ", " between. */
void mesh_set_standbys(mesh_t *self, const char *names, bool has_synchronous_database);
/* The largest message that its links carry, which is fixed when it is made. */
uint64_t mesh_max_message_size(const mesh_t *self);

/* Call it at the start of each turn of the loop, with the boot clock. */
void mesh_set_time(mesh_t *self, int64_t now_ms);
/* An edge-triggered descriptor. When it fires, call mesh_signal. */
int mesh_fd(const mesh_t *self);
void mesh_signal(mesh_t *self);
void mesh_pause(mesh_t *self, bool paused);
/* Returns true when it passed any command to the handler. */
bool mesh_read(mesh_t *self);
void mesh_flush(mesh_t *self);
/* When mesh_read is next due, which may be now. Call it just before sleeping. */
int64_t mesh_deadline(mesh_t *self);

/* These serve naming_handler_t. The first sends on the link with that peer number, and the second applies an entry. */
void mesh_tell(mesh_t *self, uint64_t number, slice_t commands);
void mesh_learn(mesh_t *self, uid128_t host, const entry_t *entry);

/* Whether some address has not been tried yet, or a handshake is in progress. */
bool mesh_is_joining(const mesh_t *self);
/* Whether every address in `peers` is linked, or is this host's own. */
bool mesh_has_found_peers(const mesh_t *self);
uint64_t mesh_links_made(const mesh_t *self);
/* Whether some host is linked, and no host refuses this one. */
bool mesh_is_accepted(const mesh_t *self);
/* Whether this host is retiring, or has been retired. */
bool mesh_is_retiring(const mesh_t *self);

/* Pack the rows of peer.list. The engine says what waits for each host. */
void mesh_pack_peers(const mesh_t *self, engine_t *engine, buffer_t *out);
/* Pack the rows of config.diff: the destination settings in which other hosts differed when last heard from. */
void mesh_pack_differences(const mesh_t *self, buffer_t *out);
uint32_t mesh_difference_count(const mesh_t *self);
/* Append name and value pairs of a map, and return how many. */
uint32_t mesh_pack_status(const mesh_t *self, buffer_t *out);

#endif
