#include "torture/fault_injector.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"

typedef struct {
    fault_injector_t *fault_injector;
    stage_t *stage;
    actor_t *worker;
    actor_t *dispatcher;
    host_t *host;
} scene_t;

static int draw(fault_injector_t *self, int below)
{
    return rand_r(&self->seed) % below;
}

static void stop_until(actor_t *actor, int64_t time_ms)
{
    if (actor->pid && kill(actor->pid, SIGSTOP) == 0)
        actor->stopped_until_ms = time_ms;
}

static void count_if_sharing(const scene_t *scene, const actor_t *actor)
{
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/maps", (int)actor->pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return;
    bool is_sharing = false;
    while (!is_sharing && fgets(line, sizeof line, maps))
        is_sharing = strstr(line, "memfd:zjms-") != NULL;
    scene->fault_injector->sharing_count += is_sharing;
    fclose(maps);
}

static void stop_for_a_while(const scene_t *scene, actor_t *actor)
{
    count_if_sharing(scene, actor);
    stop_until(actor, clock_boot_ms() + 5 + draw(scene->fault_injector, 200));
}

static void kill_worker(const scene_t *scene)
{
    count_if_sharing(scene, scene->worker);
    stage_end_actor(scene->stage, scene->worker, SIGKILL);
}

static void stop_worker(const scene_t *scene)
{
    stop_for_a_while(scene, scene->worker);
}

static void kill_dispatcher(const scene_t *scene)
{
    count_if_sharing(scene, scene->dispatcher);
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
    for (int i = stage->actor_count - 1; i >= 0; i--)
        if (stage->actors[i].host == scene->host && !(stage->board->is_network && i < ROLES))
            stage_end_actor(stage, &stage->actors[i], SIGKILL);
    judge_read(stage->judge);
    if (scene->host == &stage->hosts[READERS_HOST % stage->host_count])
        judge_note_power_cut(stage->judge);
    unsigned leaks = (unsigned)draw(scene->fault_injector, RAND_MAX);
    if (!faults_cut_power(scene->host->faults, scene->fault_injector->whole_cuts || leaks % 2 ? 0 : leaks))
        stage_fail(stage, "cannot cut the power: %s", strerror(errno));
}

static void fail_syncs(const scene_t *scene)
{
    int passing = draw(scene->fault_injector, 8);
    scene->host->syncs_may_fail = true;
    faults_fail_syncs(scene->host->faults, passing, 1 + draw(scene->fault_injector, 3));
}

static void fill_disk(const scene_t *scene)
{
    uint64_t free_bytes = (uint64_t)draw(scene->fault_injector, 4) * 400 * KIB;
    int duration_ms = 50 + draw(scene->fault_injector, 400);
    /* Filling it again would take the reserve that the store has given up, which no store can survive. */
    if (!scene->host->full_until_ms)
        faults_fill_disk(scene->host->faults, free_bytes);
    scene->host->full_until_ms = clock_boot_ms() + duration_ms;
}

/* A relay carries the links that others dialled to its host, so it takes several to cut a host off. */
static void break_relays(const scene_t *scene, actor_kind_t kind, int signal_number, int duration_ms)
{
    stage_t *stage = scene->stage;
    int chosen = 1 + draw(scene->fault_injector, (1 << stage->host_count) - 1);
    for (int i = 0; i < stage->host_count; i++) {
        actor_t *relay = stage_actor_of(stage, &stage->hosts[i], kind);
        if (!(chosen >> i & 1))
            continue;
        if (signal_number == SIGSTOP) {
            stop_until(relay, clock_boot_ms() + duration_ms);
        } else {
            stage_end_actor(stage, relay, signal_number);
            relay->absent_until_ms = clock_boot_ms() + duration_ms;
        }
    }
}

static void reset_links(const scene_t *scene)
{
    break_relays(scene, ACTOR_RELAY, SIGKILL, 0);
}

static void cut_links(const scene_t *scene)
{
    break_relays(scene, ACTOR_RELAY, SIGKILL, 50 + draw(scene->fault_injector, 600));
}

static void freeze_links(const scene_t *scene)
{
    break_relays(scene, ACTOR_RELAY, SIGSTOP, 50 + draw(scene->fault_injector, 600));
}

/* Now and then it is long enough for the heartbeats to fail, and for a client to give up on its member. */
static int draw_outage_ms(const scene_t *scene)
{
    return draw(scene->fault_injector, 8) == 0 ? HEARTBEAT_TIMEOUT_MS + draw(scene->fault_injector, 1000)
                                               : 20 + draw(scene->fault_injector, 300);
}

static void reset_client_links(const scene_t *scene)
{
    break_relays(scene, ACTOR_CLIENT_RELAY, SIGKILL, 0);
}

static void cut_client_links(const scene_t *scene)
{
    break_relays(scene, ACTOR_CLIENT_RELAY, SIGKILL, draw_outage_ms(scene));
}

static void stall_client_links(const scene_t *scene)
{
    break_relays(scene, ACTOR_CLIENT_RELAY, SIGSTOP, draw_outage_ms(scene));
}

static host_t *ask_for_move(const scene_t *scene)
{
    static const char *const queues[] = {"jobs", "orders", "fills"};
    const char *queue = queues[draw(scene->fault_injector, COUNT_OF(queues))];
    host_t *owner = &scene->stage->hosts[draw(scene->fault_injector, scene->stage->host_count)];
    char script[128];
    snprintf(script, sizeof script, "exec zjms-admin queue set-owner %s %s", queue, owner->label);
    stage_log(scene->stage, "%s", script);
    stage_start_errand(scene->stage, scene->host, script);
    return owner;
}

static void change_owner(const scene_t *scene)
{
    ask_for_move(scene);
}

static void restart_during_move(const scene_t *scene)
{
    enum { LONGEST_WAIT_MS = 300 };
    stage_t *stage = scene->stage;
    host_t *owner = ask_for_move(scene);
    for (int64_t end_ms = clock_boot_ms() + LONGEST_WAIT_MS;
         stage->errand && clock_boot_ms() < end_ms && stage_tick(stage);)
        continue;
    actor_t *dispatcher =
        draw(scene->fault_injector, 2) ? stage_actor_of(stage, owner, ACTOR_DISPATCHER) : scene->dispatcher;
    stage_end_actor(stage, dispatcher, draw(scene->fault_injector, 2) ? SIGTERM : SIGKILL);
}

/* Those that need network clients come first. Those that need a group come last, ending with the errand. */
enum { NETWORK_WEIGHT = 70, ALONE_WEIGHT = 100, GROUP_WEIGHT = 150 };

static const struct {
    const char *name;
    void (*cause)(const scene_t *scene);
    int weight;
} kinds[FAULT_INJECTOR_KINDS] = {
    {"clients' links reset", reset_client_links, 35},
    {"clients' links cut", cut_client_links, 17},
    {"clients' links stalled", stall_client_links, 18},
    {"client killed", kill_worker, 30},
    {"client stopped", stop_worker, 10},
    {"dispatcher killed", kill_dispatcher, 18},
    {"dispatcher stopped", stop_dispatcher, 5},
    {"dispatcher restarted", restart_dispatcher, 5},
    {"power cut", cut_power, 12},
    {"syncs failed", fail_syncs, 13},
    {"disk filled", fill_disk, 7},
    {"links reset", reset_links, 14},
    {"links cut", cut_links, 8},
    {"links frozen", freeze_links, 6},
    {"restart during a move", restart_during_move, 10},
    {"change of owner asked for", change_owner, 12},
};

void fault_injector_cause(fault_injector_t *self, stage_t *stage)
{
    int kind = 0;
    int skipped = stage->board->is_network ? 0 : NETWORK_WEIGHT;
    int total = NETWORK_WEIGHT + (stage->host_count > 1 ? GROUP_WEIGHT : ALONE_WEIGHT);
    for (int left = skipped + draw(self, total - skipped); left >= kinds[kind].weight; kind++)
        left -= kinds[kind].weight;
    actor_t *worker = &stage->actors[draw(self, ROLES)];
    host_t *host = kinds[kind].cause == kill_worker || kinds[kind].cause == stop_worker
                       ? worker->host
                       : &stage->hosts[draw(self, stage->host_count)];
    scene_t scene = {self, stage, worker, stage_actor_of(stage, host, ACTOR_DISPATCHER), host};
    stage_log(stage, "%s on %s (the worker drawn is the %s)", kinds[kind].name, host->label, worker->name);
    kinds[kind].cause(&scene);
    self->counts[kind]++;
}

void fault_injector_report(const fault_injector_t *self, const stage_t *stage, FILE *out)
{
    for (int kind = 0; kind < FAULT_INJECTOR_KINDS; kind++)
        if (self->counts[kind] > 0)
            fprintf(out, "%6d  %s\n", self->counts[kind], kinds[kind].name);
    if (self->sharing_count > 0)
        fprintf(out, "%6d  of those killed or stopped were using shared memory\n", self->sharing_count);
    if (self->counts[FAULT_INJECTOR_KINDS - 1] > 0)
        fprintf(out, "%6d  changes of owner were confirmed\n", stage->errands_done);
}
