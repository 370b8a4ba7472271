/* The hosts and processes of a run. The supervisor has no threads and opens no connection, so it forks its workers. */
#ifndef TORTURE_STAGE_H
#define TORTURE_STAGE_H

#include <limits.h>
#include <sys/types.h>

#include "support/faults.h"
#include "torture/judge.h"

/* Roles are spread over the hosts by their sites. */
enum { HOSTS = 1, ACTORS = ROLES + HOSTS };

typedef struct {
    char home[PATH_MAX / 2];
    faults_t *faults;
    int64_t full_until_ms; /* or 0 while its disk has room */
    bool syncs_may_fail;   /* since its dispatcher started, which therefore may refuse to */
} host_t;

/* A worker, or from ROLES on a host's dispatcher. */
typedef struct {
    const char *name;
    host_t *host;
    pid_t pid; /* or 0 */
    uint32_t life;
    int64_t stopped_until_ms; /* or 0 */
    bool finished;
} actor_t;

typedef struct {
    board_t *board;
    judge_t *judge;
    host_t hosts[HOSTS];
    actor_t actors[ACTORS];
    unsigned seed;
    FILE *log;
    int64_t last_progress_ms;
    char failure[256]; /* why the run cannot go on, or empty */
} stage_t;

/* Make the homes inside `folder`. */
void stage_open(stage_t *self, const char *folder, unsigned seed);
/* End every process, and check the stores. */
void stage_strike(stage_t *self);
void stage_close(stage_t *self);

void stage_fail(stage_t *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
void stage_log(stage_t *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Pass a moment: end the faults whose time is up, start what is not running, read the diaries. False once it failed. */
bool stage_tick(stage_t *self);
/* SIGKILL, or SIGTERM for a dispatcher, and wait. The next tick starts it again. */
void stage_end_actor(stage_t *self, actor_t *actor, int signal_number);
actor_t *stage_dispatcher_of(stage_t *self, const host_t *host);
void stage_heal(stage_t *self);

#endif
