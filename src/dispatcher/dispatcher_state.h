/* What the files of the dispatcher share. Once the loop runs, only the holder of its mutex may touch any of it. */
#ifndef DISPATCHER_DISPATCHER_STATE_H
#define DISPATCHER_DISPATCHER_STATE_H

#include "base/config/settings.h"
#include "base/name.h"
#include "directory/naming.h"
#include "dispatcher/mesh/mesh.h"
#include "dispatcher/net/router.h"
#include "dispatcher/os/heap.h"
#include "dispatcher/storage/storage.h"
#include "registry/lock.h"

/* The dispatcher's own records among the directory's. */
#define KEY_IDENTITY "#host" /* takes the place of the store's id, once the host has been reidentified */
#define KEY_START "#start"   /* the incarnation that last ran the store, whose ledgers describe it */

typedef struct dispatcher {
    const settings_t *settings;
    home_t *home;
    home_lock_t *lock;
    storage_t storage;
    engine_t *engine;
    catalog_t *catalog; /* until the directory's actor takes it */
    naming_t *naming;
    router_t *router;
    mesh_t *mesh; /* NULL unless `listen` is set */
    heap_t heap;
    int wake_fd;
    int signal_fd;

    uid128_t host;
    uid128_t incarnation;
    uid128_t last_start; /* from KEY_START, or none */
    char label[NAME_MAX_SIZE + 1];
    int64_t started_ms;
    int64_t now_ms;

    /* A peer.reidentify that waits for its record to be synced, after which everything starts again. */
    struct {
        bool is_pending;
        uint64_t client;
        uint64_t request;
        uint64_t write_batch;
    } new_identity;
    bool wants_restart;

    /* When to look again at the locks of connections that have no socket. */
    int64_t reap_ms;
    int64_t reap_pause_ms;

    /* The engine's warnings are rationed, since clients can cause any number of them. */
    int64_t warning_window_ends_ms;
    unsigned warnings_in_window;
} dispatcher_t;

/* driver.c: how the engine, the router and the directory reach each other. */
engine_driver_t driver_for_engine(dispatcher_t *self);
router_handler_t driver_for_router(dispatcher_t *self);
naming_handler_t driver_for_naming(dispatcher_t *self);
mesh_handler_t driver_for_mesh(dispatcher_t *self);
/* Do what is due, and return when there is next something to do. */
int64_t driver_tick(dispatcher_t *self);

/* admin.c: true when the VERB_ADMIN was the dispatcher's own, and false when it is left for the engine. */
bool admin_handle(dispatcher_t *self, peer_t *peer, const command_t *command);
void admin_tick(dispatcher_t *self);

/* recovery.c: open the store, and make the engine and the catalog from it and from the ledgers. */
zjms_err_t recovery_run(dispatcher_t *self);

/* loop.c: serve until a signal comes, or a restart is wanted, and all is stored. */
zjms_err_t loop_run(dispatcher_t *dispatcher, void (*on_ready)(void *user), void *user);

#endif
