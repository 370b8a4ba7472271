/* Real clients and a real dispatcher under a seeded series of faults, with every message accounted for. */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/config/quantity.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/slice.h"
#include "support/files.h"
#include "torture/fault_injector.h"
#include "torture/pair_faults.h"

static const char usage[] =
    "Usage: torture [OPTION...]\n"
    "Send numbered messages through queues, durable subscriptions and transactions while clients and the\n"
    "dispatcher are killed and stopped, the power is cut, syncs fail and the disk fills. The disk's faults are\n"
    "simulated by a preloaded library; nothing outside the run's own folder is touched.\n"
    "\n"
    "  --messages N    confirm at least N messages (1000000)\n"
    "  --faults N      cause N faults (500)\n"
    "  --hosts N       1, or 2 or 3 on loopback, with links reset, cut and frozen, queues changing owner, and\n"
    "                  halfway a host retired with its subscriptions (1)\n"
    "  --network       the clients log in over tcp, through relays that reset, stall and cut their links\n"
    "  --quick         100000 messages and 60 faults\n"
    "  --seed N        draw the same faults as an earlier run; their timing still varies\n"
    "  --folder PATH   work in a new folder there ($TMPDIR, or /tmp); it is kept if the run fails\n"
    "  --no-sync       make the store's syncs do nothing: the run must fail, which shows that losses are seen\n"
    "  --failover      3 hosts, of which one is a pair on PostgreSQL with network clients; its active dispatcher is\n"
    "                  killed with its home, frozen and cut off, and the primary database is destroyed. It sends\n"
    "                  few messages, and goes with neither --network nor --no-sync\n"
    "  --lease MS      the pair's lease_timeout (400)\n"
    "  --no-fencing    --failover with dispatchers that ignore their lease: the run must fail\n"
    "\n"
    "\"repeated\" counts the redeliveries that JMS allows: marked, and of messages not surely acknowledged.\n"
    "Exit status: 0 all is accounted for, 1 it is not, 2 bad usage.\n";

typedef struct {
    uint64_t messages;
    uint64_t faults;
    uint64_t hosts;
    uint64_t seed;
    const char *folder;
    bool no_sync;
    bool is_network;
    bool failover;
    bool no_fencing;
    uint64_t lease_ms;
} options_t;

static volatile sig_atomic_t interrupted;

static void interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = 1;
}

static uint64_t count_option(const char *name, uint64_t most)
{
    uint64_t count;
    if (quantity_parse_count(optarg, most, &count) == ZJMS_OK)
        return count;
    fprintf(stderr, "torture: --%s: %s\n", name, zjms_error_detail());
    exit(2);
}

static options_t parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"messages", required_argument, NULL, 'm'},
                                          {"faults", required_argument, NULL, 'f'},
                                          {"hosts", required_argument, NULL, 'H'},
                                          {"network", no_argument, NULL, 'N'},
                                          {"quick", no_argument, NULL, 'q'},
                                          {"seed", required_argument, NULL, 's'},
                                          {"folder", required_argument, NULL, 'd'},
                                          {"no-sync", no_argument, NULL, 'n'},
                                          {"failover", no_argument, NULL, 'F'},
                                          {"lease", required_argument, NULL, 'L'},
                                          {"no-fencing", no_argument, NULL, 'U'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    const char *temporary = getenv("TMPDIR");
    options_t options = {.faults = 500,
                         .hosts = 1,
                         .seed = (uint64_t)clock_ns(CLOCK_REALTIME) % 1000000,
                         .folder = temporary ? temporary : "/tmp",
                         .lease_ms = 400};
    int option;
    while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1 && option != '?' && option != 'h')
        if (option == 'm') {
            options.messages = count_option("messages", 100000000);
        } else if (option == 'f') {
            options.faults = count_option("faults", 1000000);
        } else if (option == 'H') {
            options.hosts = count_option("hosts", MOST_HOSTS);
        } else if (option == 's') {
            options.seed = count_option("seed", UINT32_MAX);
        } else if (option == 'd') {
            options.folder = optarg;
        } else if (option == 'N') {
            options.is_network = true;
        } else if (option == 'n') {
            options.no_sync = true;
        } else if (option == 'F' || option == 'U') {
            options.failover = true;
            options.no_fencing |= option == 'U';
        } else if (option == 'L') {
            options.lease_ms = count_option("lease", 10000);
        } else {
            options.messages = 100000;
            options.faults = 60;
        }
    if (options.failover)
        options.hosts = MOST_HOSTS;
    if (options.messages == 0)
        options.messages = options.failover ? 400 * options.faults : 1000000;
    if (option == -1 && optind == argc && options.hosts > 0 && options.lease_ms >= 200 &&
        !(options.failover && (options.is_network || options.no_sync)))
        return options;
    fputs(usage, option == 'h' ? stdout : stderr);
    exit(option == 'h' ? 0 : 2);
}

/* The user's own settings must not reach the run, except the one that says what carries the messages. */
static void clear_settings(void)
{
    for (char **entry = environ; *entry;)
        if (slice_starts_with(slice_of(*entry), "ZJMS_") && strchr(*entry, '=') &&
            !slice_starts_with(slice_of(*entry), "ZJMS_SHARED_MEMORY=")) {
            char *name = strndup(*entry, strcspn(*entry, "="));
            unsetenv(name);
            free(name);
            entry = environ;
        } else {
            entry++;
        }
}

static bool tick(stage_t *stage)
{
    if (interrupted)
        stage_fail(stage, "interrupted");
    return stage_tick(stage);
}

static void await_readiness(stage_t *stage)
{
    for (int role = 0; role < ROLES; role++)
        while (!stage->board->diaries[role].ready && tick(stage))
            continue;
}

static bool is_any_disk_full(const stage_t *stage)
{
    for (int i = 0; i < stage->host_count; i++)
        if (stage->hosts[i].full_until_ms)
            return true;
    return false;
}

/* A later fault could end a consumer that hangs, so now and then all must catch up with none. */
static void await_progress(stage_t *stage)
{
    stage_heal(stage);
    stage_log(stage, "waiting for every consumer to catch up");
    while (tick(stage) && !judge_has_seen_the_end(stage->judge))
        continue;
}

/* Senders are allowed to run ahead of the confirmations that each fault waits for, so faults strike work in flight. */
static void run_faults(stage_t *stage, fault_injector_t *fault_injector, const options_t *options)
{
    enum { WAIT_ON_FULL_DISK_MS = 100, FAULTS_BETWEEN_PAUSES = 20 };
    for (uint64_t fault = 1; fault <= options->faults + 1 && !*stage->failure; fault++) {
        int64_t goal = (int64_t)(options->messages * fault / (options->faults + 1));
        int64_t start_ms = clock_boot_ms();
        stage->board->allowance = goal + (int64_t)(options->messages / (options->faults + 1));
        while (tick(stage) && judge_confirmed(stage->judge) < goal) {
            bool is_stuck = is_any_disk_full(stage) && clock_boot_ms() - start_ms > WAIT_ON_FULL_DISK_MS;
            if (is_stuck && fault <= options->faults)
                break;
        }
        if (fault <= options->faults && !*stage->failure)
            fault_injector_cause(fault_injector, stage);
        if (stage->host_count == MOST_HOSTS && fault == options->faults / 2 && !options->no_sync)
            stage_retire(stage, &stage->hosts[READERS_HOST]);
        else if (fault % FAULTS_BETWEEN_PAUSES == 0 && !options->no_sync)
            await_progress(stage);
        if (isatty(STDERR_FILENO))
            fprintf(stderr, "\r%" PRIu64 " faults, %" PRId64 " messages%s", fault - 1, judge_confirmed(stage->judge),
                    fault > options->faults ? "\n" : "");
    }
}

/* One reader stays away, so that a power cut has messages to lose even when the others have caught up. */
static void run_faults_without_syncs(stage_t *stage, fault_injector_t *fault_injector, const options_t *options)
{
    int reader = 0;
    while (roles[reader].work != WORK_READ)
        reader++;
    stage->board->ignores_syncs = true;
    for (int i = 0; i < stage->host_count; i++)
        faults_ignore_syncs(stage->hosts[i].faults, true);
    stage_keep_away(stage, &stage->actors[reader], SIGKILL);
    run_faults(stage, fault_injector, options);
    stage_let_run(&stage->actors[reader]);
}

static void run_failovers(stage_t *stage, pair_faults_t *faults, const options_t *options)
{
    enum { FAULTS_BETWEEN_PAUSES = 20 };
    faults->messages = (int64_t)(options->messages / MAX(options->faults, 1));
    for (uint64_t fault = 1; fault <= options->faults && tick(stage); fault++) {
        pair_faults_cause(faults);
        if (options->no_fencing && judge_has_found_a_fault(stage->judge))
            stage_fail(stage, "a message was doubled or reordered");
        else if (fault % FAULTS_BETWEEN_PAUSES == 0 && !options->no_fencing)
            await_progress(stage);
    }
}

static void drain(stage_t *stage)
{
    enum { TICKS_BETWEEN_COUNTS = 100 };
    stage_heal(stage);
    stage_log(stage, "draining");
    stage->board->finishing = true;
    for (int role = 0; role < ROLES; role++)
        while (role_is_sender(&roles[role]) && !stage->actors[role].finished && tick(stage))
            continue;
    while (tick(stage) && !judge_has_seen_the_end(stage->judge))
        continue;
    /* Between hosts, earlier messages may still be on their way by another path. */
    while (stage->host_count > 1 && !*stage->failure && judge_misses_any(stage->judge))
        for (int i = 0; i < TICKS_BETWEEN_COUNTS; i++)
            tick(stage);
}

int main(int argc, char **argv)
{
    options_t options = parse_options(argc, argv);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/zjms-torture-XXXXXX", options.folder);
    if (!mkdtemp(folder)) {
        perror(folder);
        return 2;
    }
    clear_settings();
    sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt}, NULL);
    printf("torture: seed %" PRIu64 ", in %s\n", options.seed, folder);

    stage_t stage;
    fault_injector_t fault_injector = {.seed = (unsigned)options.seed, .whole_cuts = options.no_sync};
    /* Messages that are lost on purpose would pass for a backlog that never clears. */
    int64_t most_backlog = options.no_sync || options.no_fencing ? INT64_MAX : 1 + (int64_t)options.messages / 50;
    if (options.failover && !options.no_fencing)
        most_backlog = MIN(most_backlog, (int64_t)(options.messages / MAX(options.faults, 1)) + 1);
    stage_open(&stage, folder, (int)options.hosts, options.is_network, most_backlog, (unsigned)options.seed);
    pair_t pair = {0};
    pair_faults_t pair_faults = {.pair = &pair, .seed = (unsigned)options.seed};
    if (options.failover)
        pair_open(&pair, &stage, folder, (int)options.lease_ms, !options.no_fencing);
    await_readiness(&stage);
    if (options.failover)
        run_failovers(&stage, &pair_faults, &options);
    else if (options.no_sync)
        run_faults_without_syncs(&stage, &fault_injector, &options);
    else
        run_faults(&stage, &fault_injector, &options);
    drain(&stage);
    if (options.failover)
        pair_check(&pair);
    stage_strike(&stage);

    fault_injector_report(&fault_injector, &stage, stdout);
    if (options.failover)
        pair_faults_report(&pair_faults, stdout);
    bool passed = judge_report(stage.judge, stdout) && !*stage.failure;
    printf("%" PRId64 " messages were confirmed in %.1f s\n", judge_confirmed(stage.judge),
           (double)(clock_boot_ms() - stage.start_ms) / 1000);
    printf("%" PRId64 " new subscribers had every confirmed last value\n", (int64_t)stage.board->snapshots);
    if (passed)
        printf("PASSED: nothing was lost, doubled, reordered, invented or torn\n");
    else
        printf("FAILED with seed %" PRIu64 ": %s; see %s/log\n", options.seed,
               *stage.failure ? stage.failure : "the counts above are not clean", folder);
    pair_close(&pair);
    stage_close(&stage);
    if (passed)
        files_remove_tree(folder);
    return passed ? 0 : 1;
}
