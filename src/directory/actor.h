/*
 * The directory's actor: a thread that owns the catalog and writes the registry, so that neither delays a message.
 * Each change is stored and synced, then shown in the registry, then told to the other hosts, and answered once those
 * that can be reached have done the same.
 *
 * It speaks with its owner in frames of notes laid end to end, each a note_t followed by its fields.
 */
#ifndef DIRECTORY_ACTOR_H
#define DIRECTORY_ACTOR_H

#include <czmq.h>

#include "directory/catalog.h"
#include "registry/home.h"

typedef enum {
    /* To the actor. */
    NOTE_WRITE,    /* ticket, overrules, entry_kind_t, key, value as bin | nil: the engine's word; brings WRITTEN */
    NOTE_REQUEST,  /* client, request, action, arguments as bin: brings ANSWER */
    NOTE_START,    /* the engine has announced all that it holds: brings STARTED */
    NOTE_SYNCED,   /* the last STORE is on disk */
    NOTE_SETTLE,   /* whether the group counts: brings SETTLED, once all earlier changes are in the registry */
    NOTE_LINKED,   /* link, host */
    NOTE_UNLINKED, /* link */
    NOTE_HEARD,    /* link, cluster_verb_t, its fields as bin */
    NOTE_DRAINED,  /* the engine holds nothing that others need */
    NOTE_FOUND,    /* whether every address in `peers` is linked, while this host is joining */
    NOTE_ADMITTED, /* the engine has heard JOINED, so publishers may */

    /* From the actor. */
    NOTE_JOINED,  /* this host has had the group's directory for the first time */
    NOTE_STORE,   /* records as bin, as catalog_take_changes gives them: awaits SYNCED */
    NOTE_WRITTEN, /* ticket */
    NOTE_ANSWER,  /* client, the reply command as bin, which is empty for request 0 */
    NOTE_STARTED,
    NOTE_SETTLED,
    NOTE_KNOWN, /* how many WRITEs it takes into account, entry: for the engine and the links */
    NOTE_TELL,  /* link, commands as bin */
} note_t;

typedef struct {
    const home_t *home;
    catalog_t *catalog;  /* becomes the actor's */
    slice_t joined_note; /* for registry/joined.h once it has joined; absent if this host does not listen */
    bool is_joining;
    atomic_bool has_ended; /* zactor_destroy waits for the end, but where ThreadSanitizer cannot see it */
} actor_arguments_t;

/* For zactor_new. */
void directory_actor(zsock_t *pipe, void *arguments);

/* Send the notes as one frame, if there are any, and empty the buffer. */
void notes_send(void *pipe, buffer_t *notes);

#endif
