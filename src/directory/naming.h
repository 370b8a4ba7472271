/*
 * The dispatcher's interface to the directory actor. One thread at a time may use it, and no call waits for the actor.
 */
#ifndef DIRECTORY_NAMING_H
#define DIRECTORY_NAMING_H

#include "directory/catalog.h"
#include "queue/engine.h"
#include "registry/home.h"

typedef struct naming naming_t;

typedef struct {
    void *user;
    void (*answer)(void *user, uint64_t client, slice_t reply);
    /* Send commands to another host, or drop them if that link has ended. */
    void (*tell)(void *user, uint64_t link, slice_t commands);
    /* Reports an ENTRY_MEMBER or ENTRY_RETIREMENT, just before the engine gets it. */
    void (*learn)(void *user, uid128_t host, const entry_t *entry);
    /* Whether every address in the `peers` setting is linked, or is this host's own. */
    bool (*has_found_peers)(void *user);
    char *const *peers;
    /* Reports an ENTRY_RETIREMENT, or an entry of any later kind. */
    void (*learn_access)(void *user, const entry_t *entry);
} naming_handler_t;

/* Start the actor, which takes the catalog. The home must outlive it. `listens` says whether `listen` is set. */
zjms_err_t naming_new(const home_t *home, catalog_t **catalog_p, bool listens, const naming_handler_t *handler,
                      naming_t **self_p);
void naming_destroy(naming_t **self_p);

/* Call once engine_start has announced all that the host holds. Tells the engine what the catalog knew. */
void naming_start(naming_t *self, engine_t *engine);

/* These only queue a note for naming_flush, so the engine's callbacks may use them. */
void naming_announce(naming_t *self, const announcement_t *announcement, uint64_t ticket);
/* For an action that directory_has_action knows. ZJMS_ERESOURCE when too many are unanswered. */
zjms_err_t naming_request(naming_t *self, uint64_t client, uint64_t request, slice_t action, slice_t arguments);
/* The same, for an action that may delete or retire something. The log then says `who` asked. */
zjms_err_t naming_request_by(naming_t *self, uint64_t client, uint64_t request, slice_t action, slice_t arguments,
                             const char *who);
/* Start waiting for all earlier changes, on this host or `in_cluster`. naming_has_settled says when they are done. */
void naming_settle(naming_t *self, bool in_cluster);
/* A link's number is never used again. */
void naming_link(naming_t *self, uint64_t link, uid128_t host);
void naming_unlink(naming_t *self, uint64_t link);
void naming_hear(naming_t *self, uint64_t link, const command_t *command);
/* Report that this retiring host's engine holds nothing more. */
void naming_drained(naming_t *self);
/* Replace this host's ENTRY_CLIENT_URL. */
void naming_set_client_url(naming_t *self, const char *url);
/* Write the registry again if files have been removed from it. */
void naming_check_registry(naming_t *self);

/* Whether the registry has been brought up to date with the store. */
bool naming_has_started(const naming_t *self);
/* Whether every change before naming_settle is in the store and the registry. */
bool naming_has_settled(const naming_t *self);

/* An edge-triggered descriptor. When it fires, call naming_signal. */
int naming_fd(const naming_t *self);
void naming_signal(naming_t *self);
/* Carry out what the actor asks of the engine. */
void naming_read(naming_t *self, engine_t *engine);
/* When this gives true, naming_read must be called again before sleeping. */
bool naming_flush(naming_t *self, const engine_t *engine);

#endif
