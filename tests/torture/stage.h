/* The hosts and processes of a run. The supervisor has no threads and opens no connection, so it forks its workers. */
#ifndef TORTURE_STAGE_H
#define TORTURE_STAGE_H

#include <sys/types.h>

#include "torture/host.h"
#include "torture/judge.h"

typedef enum { ACTOR_WORKER, ACTOR_DISPATCHER, ACTOR_RELAY, ACTOR_CLIENT_RELAY, ACTOR_OTHER } actor_kind_t;

enum { MOST_OTHER_ACTORS = 16 };

/* A process that is started again whenever it has ended. */
typedef struct actor {
    actor_kind_t kind;
    const char *name;
    host_t *host;
    pid_t pid; /* or 0 */
    uint32_t life;
    int64_t stopped_until_ms; /* or 0 */
    int64_t absent_until_ms;
    bool finished;
    const char *config; /* a worker's settings, if they are not its home's */

    /* These are for ACTOR_OTHER. */
    void (*run)(const struct actor *actor);
    void *user;
    int stop_signal; /* or 0 for SIGKILL */
    int port;        /* a relay's */
    int target_port;
} actor_t;

typedef struct {
    board_t *board;
    judge_t *judge;
    host_t hosts[MOST_HOSTS];
    int host_count;
    /* The workers come first, in the order of their roles. */
    actor_t actors[ROLES + 3 * MOST_HOSTS + MOST_OTHER_ACTORS];
    int actor_count;
    pid_t errand; /* or 0 */
    int errands_done;
    unsigned seed;
    FILE *log;
    int64_t start_ms;
    int64_t last_progress_ms;
    char failure[256]; /* why the run cannot go on, or empty */
} stage_t;

/* Make the homes inside `folder`, and wait until their dispatchers have met. */
void stage_open(stage_t *self, const char *folder, int host_count, bool is_network, int64_t most_backlog,
                unsigned seed);
/* End every process, and check the stores. */
void stage_strike(stage_t *self);
void stage_close(stage_t *self);

void stage_fail(stage_t *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
void stage_log(stage_t *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Pass a moment: end the faults whose time is up, start what is not running, read the diaries. False once it failed. */
bool stage_tick(stage_t *self);
/* SIGKILL, or SIGTERM for a dispatcher, and wait. The next tick starts it again. */
void stage_end_actor(stage_t *self, actor_t *actor, int signal_number);
/* These last until stage_let_run. */
void stage_keep_away(stage_t *self, actor_t *actor, int signal_number);
void stage_freeze(actor_t *actor);
void stage_let_run(actor_t *actor);
/* Add an ACTOR_OTHER. */
actor_t *stage_add_actor(stage_t *self, actor_t actor);
/* Add one that relays from a new port. */
actor_t *stage_add_relay(stage_t *self, host_t *host, int target_port);
/* Run a script to its end while the actors go on, unless the run has failed. It must succeed. */
void stage_run(stage_t *self, const host_t *host, const char *format, ...) __attribute__((format(printf, 3, 4)));
void stage_log_state(stage_t *self, const host_t *host);
/* A host's dispatcher or relay. */
actor_t *stage_actor_of(stage_t *self, const host_t *host, actor_kind_t kind);
/* Start a script on a host, unless the last one still runs. `errands_done` counts those that succeed. */
void stage_start_errand(stage_t *self, const host_t *host, const char *script);
void stage_heal(stage_t *self);
/* Have the host hand over its queues and subscriptions and leave, while the others work on. It then joins anew. */
void stage_retire(stage_t *self, host_t *host);

#endif
