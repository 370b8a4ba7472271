#include "bench/trial.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "bench/timing.h"

enum {
    WAIT_LIMIT_S = 120, /* without progress */
    POLL_NS = 5 * NS_PER_MS,
    PROBE_INTERVAL_NS = NS_PER_MS / 2,
    IDLE_NS = NS_PER_S,
    MAX_CHILDREN = MAX_PRODUCERS + MAX_CONSUMERS + 2
};

typedef struct {
    trial_t *trial;
    const load_t *load;
    board_t *board;
    int consumers;
    pid_t children[MAX_CHILDREN]; /* 0 once ended */
    int child_count;
    pid_t relay;
} batch_t;

typedef struct {
    int64_t time_ns;
    uint64_t sent;
    uint64_t received;
} progress_t;

static board_t *map_board(const venue_t *venue)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/" BOARD_FILE, venue->folder);
    /* In memory, so that writing it back does not compete with the peers' syncs; the link lets Java find it. */
    char target[64];
    static int memory = -1;
    if (memory < 0)
        memory = memfd_create(BOARD_FILE, MFD_CLOEXEC);
    snprintf(target, sizeof target, "/proc/%d/fd/%d", (int)getpid(), memory);
    unlink(path);
    void *board = MAP_FAILED;
    if (ftruncate(memory, 0) == 0 && ftruncate(memory, sizeof(board_t)) == 0 && symlink(target, path) == 0)
        board = mmap(NULL, sizeof(board_t), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (board != MAP_FAILED)
        return board;
    warn("cannot map %s", path);
    return NULL;
}

static pid_t fork_role(const batch_t *self, void (*play)(role_t *), tally_t *tally, int index)
{
    const trial_t *trial = self->trial;
    pid_t child = venue_fork(&trial->venue);
    if (child != 0)
        return child;
    role_t role = {
        .peer = trial->peer, .load = self->load, .venue = &trial->venue, .board = self->board, .index = index};
    role.lead = MAX(MIN(trial->lead, MAX_LEAD_BYTES / self->load->body_size), (uint64_t)self->load->lanes);
    snprintf(role.name, sizeof role.name, "run%d", trial->runs);
    role_init(&role, tally);
    play(&role);
    _exit(EXIT_SUCCESS);
}

static bool start_role(batch_t *self, void (*play)(role_t *), tally_t *tally, int index)
{
    pid_t child = fork_role(self, play, tally, index);
    if (child > 0)
        self->children[self->child_count++] = child;
    return child > 0;
}

static progress_t read_progress(const batch_t *self)
{
    progress_t progress = {.time_ns = now_ns()};
    for (int i = 0; i < self->load->producers; i++)
        progress.sent += self->board->producers[i].count;
    for (int i = 0; i < self->consumers; i++)
        progress.received += self->board->consumers[i].count;
    return progress;
}

static bool all_are_well(batch_t *self)
{
    int status = 0;
    for (int i = 0; i < self->child_count && status == 0; i++) {
        if (self->children[i] && waitpid(self->children[i], &status, WNOHANG) > 0)
            self->children[i] = 0;
    }
    if (WIFSIGNALED(status))
        warnx("a client died of signal %d", WTERMSIG(status));
    if (venue_has_lost_server(&self->trial->venue)) {
        warnx("the server ended");
        return false;
    }
    return status == 0 && !venue_interrupted;
}

static bool await(batch_t *self, bool (*condition)(const batch_t *))
{
    progress_t moved = read_progress(self);
    while (all_are_well(self)) {
        if (condition(self))
            return true;
        progress_t now = read_progress(self);
        if (now.sent != moved.sent || now.received != moved.received)
            moved = now;
        if (now.time_ns - moved.time_ns > WAIT_LIMIT_S * NS_PER_S) {
            warnx("stuck with %" PRIu64 " sent and %" PRIu64 " received", now.sent, now.received);
            return false;
        }
        sleep_ns(POLL_NS);
    }
    return false;
}

static bool are_ready(const tally_t *tallies, int count)
{
    while (count > 0 && tallies[count - 1].ready)
        count--;
    return count == 0;
}

static bool producers_are_ready(const batch_t *self)
{
    return are_ready(self->board->producers, self->load->producers);
}

static bool consumers_are_ready(const batch_t *self)
{
    return are_ready(self->board->consumers, self->consumers);
}

static bool all_have_ended(const batch_t *self)
{
    int count = self->child_count;
    while (count > 0 && self->children[count - 1] == 0)
        count--;
    return count == 0;
}

static void probe_until_up(role_t *role)
{
    while (!role->peer->probe(role)) {
        role_ready(role);
        sleep_ns(PROBE_INTERVAL_NS);
    }
    role->tally->first_ns = now_ns();
}

static bool probe_is_ready(const batch_t *self)
{
    return self->board->probe.ready || all_have_ended(self);
}

/* The probe is already trying when the server starts. */
static bool start_servers(batch_t *self, stats_t *stats)
{
    trial_t *trial = self->trial;
    if (!trial->peer->start)
        return true;
    if (!start_role(self, probe_until_up, &self->board->probe, 0) || !await(self, probe_is_ready))
        return false;
    int64_t started_ns = now_ns();
    if (!trial->peer->start(&trial->venue, self->load) || !await(self, all_have_ended))
        return false;
    stats->of[FIGURE_FIRST_MESSAGE_MS] = (double)(self->board->probe.first_ns - started_ns) / NS_PER_MS;
    return true;
}

static bool start_consumers(batch_t *self)
{
    for (int i = 0; i < self->consumers; i++) {
        if (!start_role(self, self->trial->peer->consume, &self->board->consumers[i], i))
            return false;
    }
    return await(self, consumers_are_ready);
}

static bool start_traffic(batch_t *self)
{
    const peer_t *peer = self->trial->peer;
    if (peer->prepare && !(start_role(self, peer->prepare, NULL, 0) && await(self, all_have_ended)))
        return false;
    if (peer->relay)
        self->relay = fork_role(self, peer->relay, NULL, 0);
    if (self->relay < 0 || (!self->load->consume_later && !start_consumers(self)))
        return false;
    if (self->load->disturbed && !start_role(self, peer->disturb ? peer->disturb : raw_disturb, NULL, 0))
        return false;
    for (int i = 0; i < (peer->producers_share ? 1 : self->load->producers); i++) {
        if (!start_role(self, peer->produce, &self->board->producers[i], i))
            return false;
    }
    if (!await(self, producers_are_ready))
        return false;
    self->board->phase = PHASE_WARMING;
    return true;
}

static bool counts_agree(const batch_t *self)
{
    uint64_t sent = read_progress(self).sent;
    for (int i = 0; i < self->consumers; i++) {
        uint64_t received = self->board->consumers[i].count;
        if (received != sent) {
            warnx("%" PRIu64 " messages were sent, but consumer %d received %" PRIu64, sent, i, received);
            return false;
        }
    }
    return true;
}

static int compare_samples(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void read_latencies(board_t *board, stats_t *stats)
{
    size_t count = board->samples.count;
    if (count == 0)
        return;
    qsort(board->sample_ns, count, sizeof *board->sample_ns, compare_samples);
    int64_t median_ns = board->sample_ns[count / 2];
    int64_t p99_ns = board->sample_ns[count * 99 / 100];
    int64_t p999_ns = board->sample_ns[count * 999 / 1000];
    stats->of[FIGURE_WORST_MS] = (double)board->sample_ns[count - 1] / NS_PER_MS;
    stats->of[FIGURE_MEDIAN_US] = (double)median_ns / 1000;
    stats->of[FIGURE_P99_US] = (double)p99_ns / 1000;
    stats->of[FIGURE_P999_US] = (double)p999_ns / 1000;
}

static bool messages_flow(const batch_t *self)
{
    progress_t progress = read_progress(self);
    return self->load->consume_later || self->consumers == 0 ? progress.sent > 0 : progress.received > 0;
}

/* The figures come from a window in the steady state; the checks cover every message. */
static bool measure_traffic(batch_t *self, stats_t *stats)
{
    const trial_t *trial = self->trial;
    if (!start_traffic(self) || !await(self, messages_flow))
        return false;
    sleep_ns((trial->duration_ms / 4 + trial->peer->extra_warmup_ms) * NS_PER_MS);
    self->board->phase = PHASE_MEASURING;
    progress_t first = read_progress(self);
    if (!venue_interrupted)
        sleep_ns(trial->duration_ms * NS_PER_MS);
    progress_t last = read_progress(self);
    self->board->phase = PHASE_STOPPING;
    if (!await(self, all_have_ended))
        return false;
    if (self->load->consume_later && !(start_consumers(self) && await(self, all_have_ended)))
        return false;

    double seconds = (double)(last.time_ns - first.time_ns) / NS_PER_S;
    stats->of[FIGURE_DELIVERIES] = (double)(last.received - first.received) / seconds;
    stats->of[FIGURE_RATE] =
        last.received ? stats->of[FIGURE_DELIVERIES] / self->consumers : (double)(last.sent - first.sent) / seconds;
    if (self->load->keeps_last_values)
        stats->of[FIGURE_ALL_KEYS_MS] = (double)(self->board->probe.last_ns - self->board->probe.first_ns) / NS_PER_MS;
    read_latencies(self->board, stats);
    return counts_agree(self);
}

static double rate_of(const tally_t *tally)
{
    return (double)tally->count * NS_PER_S / (double)(tally->last_ns - tally->first_ns);
}

static bool measure_fill_and_drain(batch_t *self, stats_t *stats)
{
    self->relay = fork_role(self, self->trial->peer->disturb, NULL, 0);
    if (!start_traffic(self))
        return false;
    self->board->phase = PHASE_MEASURING;
    if (!await(self, all_have_ended) || !start_consumers(self) || !await(self, all_have_ended))
        return false;
    self->board->phase = PHASE_STOPPING;
    stats->of[FIGURE_SEND_RATE] = rate_of(&self->board->producers[0]);
    stats->of[FIGURE_RATE] = rate_of(&self->board->consumers[0]);
    read_latencies(self->board, stats);
    return counts_agree(self);
}

static bool measure_backlog(batch_t *self, stats_t *stats)
{
    venue_t *venue = &self->trial->venue;
    if (!start_traffic(self) || !await(self, all_have_ended))
        return false;
    double filling_mib = venue_server_mib(venue, "VmHWM");
    venue_kill_servers(venue);
    int64_t restarted_ns = now_ns();
    if (!self->trial->peer->start(venue, self->load) || !start_consumers(self) || !await(self, all_have_ended))
        return false;
    const tally_t *drain = &self->board->consumers[0];
    stats->of[FIGURE_RATE] = rate_of(drain);
    stats->of[FIGURE_FIRST_MESSAGE_MS] = (double)(drain->first_ns - restarted_ns) / NS_PER_MS;
    stats->of[FIGURE_MEMORY_MIB] = MAX(filling_mib, venue_server_mib(venue, "VmHWM"));
    return counts_agree(self);
}

/* The producer leaves the size of the store in the probe's count. A bare disk stores just the bodies. */
static bool measure_fan_out(batch_t *self, stats_t *stats)
{
    if (!start_traffic(self) || !await(self, all_have_ended) || !start_consumers(self) || !await(self, all_have_ended))
        return false;
    stats->of[FIGURE_PUBLISH_MS] = 1000 / rate_of(&self->board->producers[0]);
    stats->of[FIGURE_STORED_BYTES] = self->consumers > 0
                                         ? (double)self->board->probe.count / (double)self->load->backlog
                                         : (double)self->load->body_size;
    return counts_agree(self);
}

static bool measure_idling(batch_t *self, stats_t *stats)
{
    const venue_t *venue = &self->trial->venue;
    sleep_ns(IDLE_NS);
    int64_t cpu_ns = venue_server_cpu_ns(venue);
    sleep_ns(IDLE_NS);
    stats->of[FIGURE_IDLE_CPU_PERCENT] = 100.0 * (double)(venue_server_cpu_ns(venue) - cpu_ns) / IDLE_NS;
    stats->of[FIGURE_MEMORY_MIB] = venue_server_mib(venue, "VmRSS");
    return all_are_well(self);
}

static bool crowd_has_finished(const batch_t *self)
{
    return read_progress(self).received == (uint64_t)self->load->clients * MESSAGES_PER_CLIENT;
}

/* The memory is the most that the server ever held, from its start until all have logged out. */
static bool measure_crowd(batch_t *self, stats_t *stats)
{
    if (!start_consumers(self))
        return false;
    int64_t started_ns = now_ns();
    self->board->phase = PHASE_MEASURING;
    if (!await(self, crowd_has_finished))
        return false;
    progress_t last = read_progress(self);
    self->board->phase = PHASE_STOPPING;
    if (!await(self, all_have_ended))
        return false;
    stats->of[FIGURE_DELIVERIES] = (double)last.received * NS_PER_S / (double)(last.time_ns - started_ns);
    stats->of[FIGURE_MEMORY_MIB] = venue_server_mib(&self->trial->venue, "VmHWM");
    return true;
}

static bool measure(batch_t *self, stats_t *stats)
{
    if (self->load->startup)
        return measure_idling(self, stats);
    if (self->load->clients)
        return measure_crowd(self, stats);
    if (self->load->subscriptions)
        return measure_fan_out(self, stats);
    if (self->load->keeps_server)
        return measure_fill_and_drain(self, stats);
    return self->load->backlog ? measure_backlog(self, stats) : measure_traffic(self, stats);
}

bool trial_run(trial_t *self, stats_t *stats)
{
    *stats = (stats_t){0};
    self->runs++;
    bool is_open = self->venue.folder[0] != '\0';
    if (!is_open && !venue_open(&self->venue, self->parent_folder, self->peer->variant))
        return false;
    batch_t run = {.trial = self, .load = &self->load, .board = map_board(&self->venue)};
    if (!run.board)
        return false;
    run.consumers = self->peer->consume ? self->load.consumers : 0;

    bool measured = (is_open || start_servers(&run, stats)) && measure(&run, stats);

    venue_kill(run.relay);
    for (int i = 0; i < run.child_count; i++)
        venue_kill(run.children[i]);
    munmap(run.board, sizeof *run.board);
    if (!measured && !venue_interrupted)
        venue_print_log(&self->venue);
    /* A server that is still clearing up after many consumers would slow the next system's run. */
    if (!measured || self->load.startup || self->load.backlog || self->load.clients || self->load.lanes > 1)
        trial_close(self);
    return measured;
}

void trial_close(trial_t *self)
{
    venue_close(&self->venue);
}
