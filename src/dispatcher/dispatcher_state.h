/*
 * The dispatcher's state, shared by the files at the top of this layer. While the loop runs, its mutex guards all of
 * it.
 */
#ifndef DISPATCHER_DISPATCHER_STATE_H
#define DISPATCHER_DISPATCHER_STATE_H

#include "base/config/settings.h"
#include "base/name.h"
#include "directory/naming.h"
#include "dispatcher/access/access.h"
#include "dispatcher/mesh/mesh.h"
#include "dispatcher/net/router.h"
#include "dispatcher/network/network.h"
#include "dispatcher/os/allocator.h"
#include "dispatcher/os/home_watch.h"
#include "dispatcher/os/signals.h"
#include "dispatcher/relay/relay.h"
#include "dispatcher/storage/spent_logs.h"
#include "dispatcher/storage/storage.h"
#include "link/shm/offer.h"
#include "registry/lock.h"
#include "store/postgresql/lease.h"

/* The keys of the dispatcher's own records, which are stored among the directory's. */
#define KEY_IDENTITY "#host"           /* replaces the store's host id after a peer.reidentify */
#define KEY_START "#start"             /* the incarnation that last opened the store */
#define KEY_CLIENT_PORT "#client-port" /* see access/server_key.h */

typedef struct dispatcher {
    /* A reload replaces these. A part that keeps those it started with may use them until the incarnation ends. */
    const settings_t *settings;
    buffer_t restart_keys; /* the settings that the last reload could not change */
    home_t *home;
    home_lock_t *lock;
    lease_t *lease; /* NULL with the embedded store */
    lease_report_t lease_report;
    uint64_t lease_report_version;
    storage_t storage;
    bool has_new_store;   /* this incarnation has made it */
    uint64_t start_batch; /* the write batch that has this incarnation's KEY_START, or 0 */
    spent_logs_t spent_logs;
    unsigned removals_in_tick; /* of local delivery logs; after the first few, they join `spent_logs` */
    engine_t *engine;
    catalog_t *catalog; /* until the directory's actor takes it */
    naming_t *naming;
    router_t *router;
    offer_port_t *offers;    /* NULL unless clients may share memory with it */
    router_t *client_router; /* NULL unless `client_listen` is set */
    access_t *access;
    network_t *network;          /* NULL unless `client_listen` is set */
    relay_t *relay;              /* the same */
    uid128_t client_port_secret; /* from KEY_CLIENT_PORT, or none */
    char server_key[2 * UID_TEXT_SIZE + 1];
    mesh_t *mesh; /* NULL unless `listen` is set */
    allocator_t allocator;
    home_watch_t home_watch;
    bool has_lost_shared_files; /* see home_check_shared_files */
    int wake_fd;
    signals_t signals;

    uid128_t host;
    uid128_t incarnation;
    uid128_t last_start; /* from KEY_START, or none */
    char label[NAME_MAX_SIZE + 1];
    int64_t started_ms;
    int64_t now_ms;

    /* A peer.reidentify that waits for its record to be synced. The dispatcher then restarts inside the process. */
    struct {
        bool is_pending;
        uint64_t client;
        uint64_t request;
        uint64_t write_batch;
    } new_identity;
    bool wants_restart;
    bool was_signalled;
    void (*on_ready)(void *user); /* NULL once it has been called */
    void *user;

    /* When to check next whether the connections that have lost their socket have died. */
    int64_t reap_ms;
    int64_t reap_pause_ms;

    /* The engine's warnings are rate-limited, since clients can cause any number of them. */
    int64_t warning_window_ends_ms;
    unsigned warnings_in_window;
} dispatcher_t;

/* dispatcher.c: tell whoever started the process, the first time. */
void dispatcher_note_ready(dispatcher_t *self);

/* driver.c: the callbacks through which the engine, the router, the directory and the mesh reach each other. */
engine_driver_t driver_for_engine(dispatcher_t *self);
router_handler_t driver_for_router(dispatcher_t *self);
naming_handler_t driver_for_naming(dispatcher_t *self);
mesh_handler_t driver_for_mesh(dispatcher_t *self);
/* A local or network client, by its peer_number. NULL once it is gone. */
peer_t *driver_find_peer(dispatcher_t *self, uint64_t number);
/* React to files that have been removed from the home. Call it before reading commands. */
void driver_watch_home(dispatcher_t *self);
/* Run the housekeeping that is due, and return when it is next due. */
int64_t driver_tick(dispatcher_t *self);

/* admin.c: handle a VERB_ADMIN. Returns false for an action that belongs to the engine. */
bool admin_handle(dispatcher_t *self, peer_t *peer, const client_t *client, const command_t *command);
void admin_tick(dispatcher_t *self);

/* client_port.c: make `access` before recovery_run, and open the port, if there is to be one, after it. */
void client_port_prepare(dispatcher_t *self);
zjms_err_t client_port_open(dispatcher_t *self);

/* failover.c: these do nothing with the embedded store. */
zjms_err_t failover_start(dispatcher_t *self);
void failover_stop(dispatcher_t *self);
/* Stand by until this dispatcher has the lease. `is_active` is false if a signal stopped it first. */
zjms_err_t failover_await_lease(dispatcher_t *self, bool *is_active);
/* An incarnation has ended with `err`. If it should be a standby now, this sets `wants_restart` and returns ZJMS_OK. */
zjms_err_t failover_end_term(dispatcher_t *self, zjms_err_t err);
/* Pass on what the lease has learned, and return when it runs out. */
int64_t failover_tick(dispatcher_t *self);
void failover_tell_group(dispatcher_t *self);
/* Record in the home which store it serves, so that a later mistake in the settings is refused. */
void failover_note_served(const dispatcher_t *self);
/* Append name and value pairs of a map, and return how many. */
uint32_t failover_pack_status(const dispatcher_t *self, buffer_t *out);

/* reload.c: read the settings again, and log the outcome. Packs a row for each change, unless `rows` is NULL. */
zjms_err_t reload_run(dispatcher_t *self, buffer_t *rows);
/* Pack the rows of config.show. `destination` may be absent. */
zjms_err_t reload_pack_settings(const dispatcher_t *self, slice_t destination, buffer_t *rows);
/* Append a sentence if the running settings may not be those of the file. */
void reload_describe_problem(const dispatcher_t *self, buffer_t *out);

/* recovery.c: start to open the embedded store. Otherwise recovery_run opens it. */
zjms_err_t recovery_open_store(dispatcher_t *self);
/* Wait for the store, and make the engine and the catalog from it and from the delivery logs. */
zjms_err_t recovery_run(dispatcher_t *self);

/* loop.c: serve until a signal or a restart, and finish storing what is pending; or until the lease is lost. */
zjms_err_t loop_run(dispatcher_t *dispatcher);

#endif
