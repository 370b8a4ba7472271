#include "torture/mischief.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"

typedef struct {
    mischief_t *mischief;
    stage_t *stage;
    actor_t *worker;
    actor_t *dispatcher;
    host_t *host;
} scene_t;

static int draw(mischief_t *self, int below)
{
    return rand_r(&self->seed) % below;
}

static void stop_for_a_while(const scene_t *scene, actor_t *actor)
{
    int duration_ms = 5 + draw(scene->mischief, 200);
    if (actor->pid && kill(actor->pid, SIGSTOP) == 0)
        actor->stopped_until_ms = clock_boot_ms() + duration_ms;
}

static void kill_worker(const scene_t *scene)
{
    stage_end_actor(scene->stage, scene->worker, SIGKILL);
}

static void stop_worker(const scene_t *scene)
{
    stop_for_a_while(scene, scene->worker);
}

static void kill_dispatcher(const scene_t *scene)
{
    stage_end_actor(scene->stage, scene->dispatcher, SIGKILL);
}

static void stop_dispatcher(const scene_t *scene)
{
    stop_for_a_while(scene, scene->dispatcher);
}

static void restart_dispatcher(const scene_t *scene)
{
    stage_end_actor(scene->stage, scene->dispatcher, SIGTERM);
}

static void cut_power(const scene_t *scene)
{
    stage_t *stage = scene->stage;
    for (int i = ACTORS - 1; i >= 0; i--)
        if (stage->actors[i].host == scene->host)
            stage_end_actor(stage, &stage->actors[i], SIGKILL);
    judge_read(stage->judge);
    judge_note_power_cut(stage->judge);
    unsigned leaks = (unsigned)draw(scene->mischief, RAND_MAX);
    if (!faults_cut_power(scene->host->faults, scene->mischief->whole_cuts || leaks % 2 ? 0 : leaks))
        stage_fail(stage, "cannot cut the power: %s", strerror(errno));
}

static void fail_syncs(const scene_t *scene)
{
    int passing = draw(scene->mischief, 8);
    scene->host->syncs_may_fail = true;
    faults_fail_syncs(scene->host->faults, passing, 1 + draw(scene->mischief, 3));
}

static void fill_disk(const scene_t *scene)
{
    uint64_t free_bytes = (uint64_t)draw(scene->mischief, 4) * 400 * KIB;
    int duration_ms = 50 + draw(scene->mischief, 400);
    /* Filling it again would take the reserve that the store has given up, which no store can survive. */
    if (!scene->host->full_until_ms)
        faults_fill_disk(scene->host->faults, free_bytes);
    scene->host->full_until_ms = clock_boot_ms() + duration_ms;
}

static const struct {
    const char *name;
    void (*cause)(const scene_t *scene);
    int percent;
} kinds[MISCHIEF_KINDS] = {
    {"client killed", kill_worker, 30},
    {"client stopped", stop_worker, 10},
    {"dispatcher killed", kill_dispatcher, 18},
    {"dispatcher stopped", stop_dispatcher, 5},
    {"dispatcher restarted", restart_dispatcher, 5},
    {"power cut", cut_power, 12},
    {"syncs failed", fail_syncs, 13},
    {"disk filled", fill_disk, 7},
};

void mischief_cause(mischief_t *self, stage_t *stage)
{
    int kind = 0;
    for (int left = draw(self, 100); left >= kinds[kind].percent; kind++)
        left -= kinds[kind].percent;
    actor_t *worker = &stage->actors[draw(self, ROLES)];
    scene_t scene = {self, stage, worker, stage_dispatcher_of(stage, worker->host), worker->host};
    stage_log(stage, "%s, where the %s is", kinds[kind].name, worker->name);
    kinds[kind].cause(&scene);
    self->counts[kind]++;
}

void mischief_report(const mischief_t *self, FILE *out)
{
    for (int kind = 0; kind < MISCHIEF_KINDS; kind++)
        fprintf(out, "%6d  %s\n", self->counts[kind], kinds[kind].name);
}
