/* The actor's private state. actor.c takes changes through the store, and replication.c talks to the other hosts. */
#ifndef DIRECTORY_ACTOR_STATE_H
#define DIRECTORY_ACTOR_STATE_H

#include "base/list.h"
#include "directory/actor.h"
#include "directory/mirror.h"
#include "wire/cluster_command.h"

/* How soon to try again when the registry cannot be written. */
enum { RETRY_MS = 250 };

/* What waits until every reachable host has caught up. */
typedef struct {
    buffer_t notes;          /* to be sent then */
    buffer_t share_requests; /* client and request of each group.share */
    bool syncs_new_host;     /* a newly linked host must catch up, even if nothing waits */
    bool is_live;            /* only live records matter, so no host's store is waited for */
    bool sweeps;             /* delete the marked tombstones if every member answers */
} waiters_t;

/* A round takes a set of changes through the store and into the registry. One runs while the next one fills. */
typedef struct {
    buffer_t entries;
    buffer_t notes; /* to be sent at its end */
    waiters_t waiters;
} round_t;

typedef struct {
    const home_t *home;
    catalog_t *catalog;
    int64_t now_ms;
    buffer_t out;
    round_t round;
    round_t next;
    waiters_t live_waiters; /* these are part of no round */
    buffer_t outcomes;      /* the results of the engine's claims since the round began */
    bool awaits_sync;
    bool has_started;
    uint64_t writes;          /* the NOTE_WRITEs so far */
    bool registry_is_stale;   /* it must be compared with the whole catalog */
    bool must_check_registry; /* for files that someone has removed */
    bool is_failing;
    list_t retirements; /* the requests that wait for a host to finish leaving */

    join_stage_t stage;
    slice_t joined_note;
    bool is_admitted; /* publishers may be told that it has joined */
    bool joined_file_is_stale;

    list_t linked_hosts;
    list_t barriers;
    uint64_t barriers_made;
    uint64_t barrier_generation; /* of the live subscribers that the latest barrier covers */
    mirror_t *mirror;
    int64_t scan_ms;
    int64_t sweep_ms;
    int64_t retry_ms;   /* for live records that could not be copied */
    bool links_changed; /* since tombstones were marked */
} actor_t;

/* actor.c */
void notes_move(buffer_t *to, buffer_t *from);
/* Pack a NOTE_ANSWER: an error with this thread's detail, or `rows`, where absent means none. */
void notes_answer(buffer_t *notes, uint64_t client, uint64_t request, zjms_err_t err, slice_t rows);

/* replication.c */
void replication_init(actor_t *self);
void replication_free(actor_t *self);
void replication_link(actor_t *self, uint64_t link, uid128_t host);
void replication_unlink(actor_t *self, uint64_t link);
/* Whether every address in `peers` is linked. */
void replication_note_found(actor_t *self, bool is_found);
bool replication_reaches(void *self, uid128_t host);
void replication_hear(actor_t *self, uint64_t link, uint64_t verb, slice_t fields);
/* Send entries that have been stored to every linked host. */
void replication_spread(actor_t *self, slice_t entries);
/* Take over the waiters of a round that has ended. */
void replication_await(actor_t *self, waiters_t *waiters);
/* Run what is due, and return when something is next due. */
int64_t replication_tick(actor_t *self);
void actor_log_retirement(const actor_t *self, uid128_t host);

#endif
