/*
 * The directory's actor: a thread that owns the catalog and writes the registry, so that neither delays a message. Each
 * change is synced to the store, written to the registry and sent to the other hosts. It is answered once every
 * reachable host has done the same. A change that needs no sync goes to the registry first, and is answered then.
 *
 * The actor and the dispatcher exchange frames of notes. A note is a note_t followed by the fields listed here.
 */
#ifndef DIRECTORY_ACTOR_H
#define DIRECTORY_ACTOR_H

#include <czmq.h>

#include "directory/catalog.h"
#include "registry/home.h"

typedef enum {
    /* To the actor. */
    NOTE_WRITE,      /* ticket, overrides, needs no sync, entry_kind_t, key, value as bin */
    NOTE_REQUEST,    /* client, request, action, arguments as bin, who asks; answered by ANSWER */
    NOTE_START,      /* the engine has announced all that it holds; answered by STARTED */
    NOTE_SYNCED,     /* the last STORE is on disk */
    NOTE_SETTLE,     /* whether to wait for other hosts; SETTLED follows once the registry is current */
    NOTE_LINKED,     /* link, host */
    NOTE_UNLINKED,   /* link */
    NOTE_HEARD,      /* link, cluster_verb_t, its fields as bin */
    NOTE_DRAINED,    /* the engine holds nothing that others need */
    NOTE_FOUND,      /* whether every address in `peers` is linked, while this host is joining */
    NOTE_CHECK,      /* files may have been removed from the registry */
    NOTE_CLIENT_URL, /* where this host and its standbys listen for clients */
    NOTE_ADMITTED,   /* the engine has handled JOINED, so publishers may now be told */

    /* From the actor. */
    NOTE_JOINED,  /* this host has received the cluster's directory for the first time */
    NOTE_STORE,   /* records as bin, as catalog_take_changes gives them; answered by SYNCED */
    NOTE_WRITTEN, /* ticket */
    NOTE_ANSWER,  /* client, the reply command as bin, which is empty for request 0 */
    NOTE_STARTED,
    NOTE_SETTLED,
    NOTE_KNOWN, /* the number of WRITEs handled so far, entry; for the engine and the mesh */
    NOTE_TELL,  /* link, commands as bin */
} note_t;

typedef struct {
    const home_t *home;
    catalog_t *catalog;  /* the actor takes ownership */
    slice_t joined_note; /* what registry/joined will hold; absent if this host does not listen */
    bool is_joining;
    atomic_bool has_ended; /* shows ThreadSanitizer that zactor_destroy waited */
} actor_arguments_t;

/* For zactor_new. */
void directory_actor(zsock_t *pipe, void *arguments);

/* Send the notes as one frame, if there are any, and empty the buffer. */
void notes_send(void *pipe, buffer_t *notes);

#endif
