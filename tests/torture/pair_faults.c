#include "torture/pair_faults.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"

enum { LOOK_EVERY_MS = 10 };

static int draw(pair_faults_t *self, int below)
{
    return rand_r(&self->seed) % below;
}

static bool pass_time(const pair_faults_t *self, int duration_ms)
{
    stage_t *stage = self->pair->stage;
    for (int64_t end_ms = clock_boot_ms() + duration_ms; stage_tick(stage) && clock_boot_ms() < end_ms;)
        continue;
    return !*stage->failure;
}

static void allow_more(const pair_faults_t *self)
{
    board_t *board = self->pair->stage->board;
    board->allowance = board->confirmed + self->messages / 2 + 1;
}

/* The fault then ends soon, or after the new dispatcher has confirmed and delivered some. */
static void await_take_over(pair_faults_t *self)
{
    /* Without fencing, a frozen dispatcher may hold a lock that keeps the other waiting. */
    int64_t end_ms = self->pair->fences ? NEVER : clock_boot_ms() + 5L * self->pair->lease_ms;
    while (!machine_is_active(self->standby) && clock_boot_ms() < end_ms && pass_time(self, LOOK_EVERY_MS))
        continue;
    allow_more(self);
    pass_time(self, draw(self, self->pair->lease_ms));
}

/* Links go silent, or are reset and refused. */
static void cut(pair_faults_t *self, actor_t *const *relays, size_t count)
{
    bool is_silent = draw(self, 2);
    for (size_t i = 0; i < count; i++)
        if (is_silent)
            stage_freeze(relays[i]);
        else
            stage_keep_away(self->pair->stage, relays[i], SIGKILL);
}

static void mend(actor_t *const *actors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        stage_let_run(actors[i]);
}

static void destroy_machine(pair_faults_t *self)
{
    actor_t *dispatcher = self->active->dispatcher;
    stage_keep_away(self->pair->stage, dispatcher, SIGKILL);
    machine_replace_home(self->active);
    if (draw(self, 2))
        await_take_over(self);
    stage_let_run(dispatcher);
}

static void kill_active(pair_faults_t *self)
{
    stage_end_actor(self->pair->stage, self->active->dispatcher, SIGKILL);
}

static void stop_active(pair_faults_t *self)
{
    stage_end_actor(self->pair->stage, self->active->dispatcher, SIGTERM);
}

static void freeze_past_lease(pair_faults_t *self)
{
    stage_freeze(self->active->dispatcher);
    await_take_over(self);
    stage_let_run(self->active->dispatcher);
}

static void freeze_near_lease(pair_faults_t *self)
{
    stage_freeze(self->active->dispatcher);
    pass_time(self, self->pair->lease_ms * (60 + draw(self, 50)) / 100);
    stage_let_run(self->active->dispatcher);
}

static void cut_from_database(pair_faults_t *self)
{
    cut(self, self->active->database_relays, SERVERS);
    await_take_over(self);
    mend(self->active->database_relays, SERVERS);
}

/* It dials the other hosts through their relays, so they lose each other too. */
static void cut_from_peers(pair_faults_t *self)
{
    stage_t *stage = self->pair->stage;
    actor_t *const relays[] = {self->active->peer_relay,
                               stage_actor_of(stage, &stage->hosts[SENDERS_HOST], ACTOR_RELAY),
                               stage_actor_of(stage, &stage->hosts[READERS_HOST], ACTOR_RELAY)};
    cut(self, relays, COUNT_OF(relays));
    pass_time(self, self->pair->lease_ms + draw(self, self->pair->lease_ms / 2));
    mend(relays, COUNT_OF(relays));
}

static void destroy_primary(pair_faults_t *self)
{
    servers_t *servers = &self->pair->servers;
    servers_await_standby(servers);
    int harm = draw(self, 3);
    if (harm > 0)
        servers_cut_replication(servers);
    allow_more(self);
    pass_time(self, draw(self, self->pair->lease_ms / 4));
    if (harm > 1)
        servers_cancel_waits(servers);
    servers_fail_over(servers);
}

static void kill_worker(pair_faults_t *self)
{
    stage_t *stage = self->pair->stage;
    stage_end_actor(stage, &stage->actors[draw(self, ROLES)], SIGKILL);
}

static const struct {
    const char *name;
    void (*cause)(pair_faults_t *self);
    int weight;
} kinds[PAIR_FAULT_KINDS] = {
    {"active dispatcher frozen past its lease", freeze_past_lease, 3},
    {"active dispatcher killed and its home deleted", destroy_machine, 3},
    {"active dispatcher cut from the database", cut_from_database, 3},
    {"active dispatcher cut from its peers", cut_from_peers, 2},
    {"primary database destroyed and its standby promoted", destroy_primary, 1},
    {"active dispatcher frozen for about its lease", freeze_near_lease, 1},
    {"active dispatcher killed", kill_active, 1},
    {"active dispatcher stopped cleanly", stop_active, 1},
    {"client killed", kill_worker, 1},
};

/* Each round has every kind as often as its weight. Without fencing, only the first kind is of interest. */
static int draw_kind(pair_faults_t *self)
{
    if (!self->pair->fences)
        return 0;
    if (self->cards_left == 0)
        for (int kind = 0; kind < PAIR_FAULT_KINDS; kind++)
            for (int i = 0; i < kinds[kind].weight; i++)
                self->cards[self->cards_left++] = kind;
    int *card = &self->cards[draw(self, self->cards_left)], kind = *card;
    *card = self->cards[--self->cards_left];
    return kind;
}

/* One that has just lost its lease still listens for a moment, and without fencing it never stops. */
static void find_active(pair_faults_t *self)
{
    machine_t *machines = self->pair->machines, *last = self->active;
    int64_t end_ms = clock_boot_ms() + self->pair->lease_ms;
    bool is_first_active;
    while ((is_first_active = machine_is_active(&machines[0])) == machine_is_active(&machines[1]) &&
           pass_time(self, LOOK_EVERY_MS))
        if (is_first_active && last && !self->pair->fences && clock_boot_ms() > end_ms)
            stage_end_actor(self->pair->stage, last->dispatcher, SIGKILL);
    self->active = &machines[!is_first_active];
    self->standby = &machines[is_first_active];
    self->take_overs += last && last != self->active;
}

/* It rises while the pair delivers. */
static uint64_t count_reads(const board_t *board)
{
    uint64_t count = 0;
    for (int role = 0; role < ROLES; role++)
        count += roles[role].work == WORK_READ && strncmp(roles[role].from, "queue:", 6) == 0
                     ? board->diaries[role].written
                     : 0;
    return count;
}

/* Most faults strike while messages are in flight, and the rest while the last one is being recovered from. */
void pair_faults_cause(pair_faults_t *self)
{
    stage_t *stage = self->pair->stage;
    find_active(self);
    allow_more(self);
    if (draw(self, 4) > 0) {
        uint64_t reads = count_reads(stage->board);
        int64_t end_ms = clock_boot_ms() + 2 * self->pair->lease_ms;
        while (count_reads(stage->board) == reads && clock_boot_ms() < end_ms && stage_tick(stage))
            continue;
        pass_time(self, draw(self, 4 * LOOK_EVERY_MS));
    }
    if (*stage->failure)
        return;
    int kind = draw_kind(self);
    stage_log(stage, "%s (%s)", kinds[kind].name, self->active->host.home);
    kinds[kind].cause(self);
    self->counts[kind]++;
}

void pair_faults_report(const pair_faults_t *self, FILE *out)
{
    for (int kind = 0; kind < PAIR_FAULT_KINDS; kind++)
        if (self->counts[kind] > 0)
            fprintf(out, "%6d  %s\n", self->counts[kind], kinds[kind].name);
    fprintf(out, "%6d  times the other machine took over\n", self->take_overs);
}
