/* The dispatcher's side of the directory actor. One thread at a time drives it, and no call waits for the actor. */
#ifndef DIRECTORY_NAMING_H
#define DIRECTORY_NAMING_H

#include "directory/catalog.h"
#include "queue/engine.h"
#include "registry/home.h"

typedef struct naming naming_t;

/* Given the reply to a client's request. */
typedef void naming_answer_fn(void *user, uint64_t client, slice_t reply);

/* Start the actor, which takes the catalog. The home must outlive it. */
zjms_err_t naming_new(const home_t *home, catalog_t **catalog_p, naming_answer_fn *answer, void *user,
                      naming_t **self_p);
void naming_destroy(naming_t **self_p);

/* These four only queue a note for naming_flush, so the engine's callbacks may use them. */
void naming_announce(naming_t *self, const announcement_t *announcement, uint64_t ticket);
/* For an action that directory_has_action knows. ZJMS_ERESOURCE when too many are unanswered. */
zjms_err_t naming_request(naming_t *self, uint64_t client, uint64_t request, slice_t action, slice_t arguments);
/* Call once engine_start has announced all that the host holds. */
void naming_start(naming_t *self);
/* Ask for naming_has_settled. */
void naming_settle(naming_t *self);

/* The registry has been brought up to date with the store. */
bool naming_has_started(const naming_t *self);
/* All that came before naming_settle is stored and in the registry. */
bool naming_has_settled(const naming_t *self);

/* An edge-triggered descriptor. When it fires, call naming_signal. */
int naming_fd(const naming_t *self);
void naming_signal(naming_t *self);
/* Carry out what the actor asks of the engine. */
void naming_read(naming_t *self, engine_t *engine);
/* True when notes were sent, after which naming_read must be called again before sleeping. */
bool naming_flush(naming_t *self, const engine_t *engine);

#endif
