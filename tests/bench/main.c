#include <err.h>
#include <getopt.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "bench/chart.h"
#include "bench/report.h"

static const char HELP[] =
    "Usage: bench [OPTION...] [WORKLOAD | GROUP | all]...\n"
    "Measure zjms, through its public API and with its default settings, in alternation with its peers, which are\n"
    "started on loopback. Every message's count and order are checked. The default groups are topics and queues.\n"
    "\n"
    "  --list            name the workloads and their groups\n"
    "  --rounds N        how often each system runs (5)\n"
    "  --seconds S       of each measurement, after a quarter as long to warm up (1)\n"
    "  --slow-peers      include ActiveMQ and RabbitMQ, which need minutes to warm up\n"
    "  --peers A,B       only these rivals; none, to profile zjms alone\n"
    "  --lead N          how many messages any producer may be ahead of its consumers (20000)\n"
    "  --folder PATH     for scratch files, on the disk to measure (/var/tmp)\n"
    "  --chart FILE      draw the targets' ratios as SVG\n"
    "  --patient         raise zjms's timeouts to a minute, for a machine that is too busy to measure on\n"
    "  --strict          exit 1 if a target that must be reached is missed\n"
    "\n"
    "Examples:\n"
    "  bench T1 Q3 --rounds 3\n"
    "  bench all --slow-peers --chart ratios.svg\n"
    "  perf record -g bench Q1 --peers none --rounds 1 --seconds 5\n";

enum { MAX_WORKLOADS = 64, EXIT_USAGE = 2 };

typedef struct {
    contest_options_t contest;
    const char *chart;
    bool patient;
    bool strict;
} options_t;

static _Noreturn void list_workloads(void)
{
    for (const workload_t *workload = workloads; workload->name; workload++)
        printf("%-14s %-8s %s\n", workload->name, workload->group, workload->title);
    exit(EXIT_SUCCESS);
}

static void check_peer_names(const char *names)
{
    for (const char *at = names; strcmp(names, "none") != 0 && *at; at += *at == ',') {
        char name[64];
        size_t size = strcspn(at, ",");
        snprintf(name, sizeof name, "%.*s", (int)size, at);
        if (!peer_find(name))
            errx(EXIT_USAGE, "there is no peer '%s', or its client library was missing at the build", name);
        at += size;
    }
}

static double number_between(const char *option, double least, double most)
{
    char *end;
    double number = strtod(optarg, &end);
    if (*end != '\0' || !(number >= least && number <= most))
        errx(EXIT_USAGE, "%s needs a number from %g to %g, not '%s'", option, least, most, optarg);
    return number;
}

static options_t read_options(int argc, char **argv)
{
    enum { SHOW_HELP, LIST, ROUNDS, SECONDS, SLOW_PEERS, PEERS, LEAD, FOLDER, CHART, PATIENT, STRICT };
    static const struct option known[] = {
        {"list", no_argument, NULL, LIST},
        {"rounds", required_argument, NULL, ROUNDS},
        {"seconds", required_argument, NULL, SECONDS},
        {"slow-peers", no_argument, NULL, SLOW_PEERS},
        {"peers", required_argument, NULL, PEERS},
        {"lead", required_argument, NULL, LEAD},
        {"folder", required_argument, NULL, FOLDER},
        {"chart", required_argument, NULL, CHART},
        {"patient", no_argument, NULL, PATIENT},
        {"strict", no_argument, NULL, STRICT},
        {"help", no_argument, NULL, SHOW_HELP},
        {0},
    };
    options_t options = {.contest = {.rounds = 5, .duration_ms = 1000, .lead = 20000, .folder = "/var/tmp"}};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case SHOW_HELP:
            fputs(HELP, stdout);
            exit(EXIT_SUCCESS);
        case LIST:
            list_workloads();
        case ROUNDS:
            options.contest.rounds = (int)number_between("--rounds", 1, MAX_ROUNDS);
            break;
        case SECONDS:
            options.contest.duration_ms = (int64_t)(1000 * number_between("--seconds", 0.01, 600));
            break;
        case SLOW_PEERS:
            options.contest.slow_peers = true;
            break;
        case PEERS:
            check_peer_names(optarg);
            options.contest.peers = optarg;
            break;
        case LEAD: /* at least what a peer may hold back for a batch */
            options.contest.lead = (uint64_t)number_between("--lead", 2 * TRANSACTION_SIZE, 1e9);
            break;
        case FOLDER:
            options.contest.folder = optarg;
            break;
        case CHART:
            options.chart = optarg;
            break;
        case PATIENT:
            options.patient = true;
            break;
        case STRICT:
            options.strict = true;
            break;
        default:
            errx(EXIT_USAGE, "try --help");
        }
    }
    return options;
}

static void choose_workloads(const char *word, bool chosen[MAX_WORKLOADS])
{
    bool is_known = false;
    for (int i = 0; workloads[i].name; i++) {
        if (strcasecmp(word, workloads[i].name) == 0 || strcmp(word, workloads[i].group) == 0 ||
            strcmp(word, "all") == 0)
            chosen[i] = is_known = true;
    }
    if (!is_known)
        errx(EXIT_USAGE, "there is no workload or group '%s'; --list names them", word);
}

static char *checked_folder(const char *path)
{
    struct statfs system;
    char *folder = realpath(path, NULL);
    if (!folder || statfs(folder, &system) != 0)
        err(EXIT_USAGE, "cannot use the folder %s", path);
    if (system.f_type == TMPFS_MAGIC)
        warnx("%s is in memory, where a sync costs nothing; give a --folder on a disk", folder);
    return folder;
}

/* The tools of this build come first, and no setting of the user's may change a default. */
static void prepare_environment(void)
{
    char *path = NULL;
    if (asprintf(&path, "%s:%s:/usr/sbin", BENCH_TOOLS, getenv("PATH") ? getenv("PATH") : "/usr/bin") < 0 ||
        setenv("PATH", path, true) != 0)
        err(EXIT_FAILURE, "cannot set PATH");
    free(path);
    for (char **variable = environ; *variable;) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*variable, "="), *variable);
        if (strncmp(name, "ZJMS_", strlen("ZJMS_")) != 0 || !getenv(name) || unsetenv(name) != 0)
            variable++;
    }
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}

static void raise_timeouts(void)
{
    static const char *const names[] = {"ZJMS_CONNECT_TIMEOUT", "ZJMS_SEND_TIMEOUT", "ZJMS_CLOSE_TIMEOUT",
                                        "ZJMS_STALL_TIMEOUT", "ZJMS_HEARTBEAT_TIMEOUT"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        setenv(names[i], "1m", true);
}

static void note_interrupt(int signal_number)
{
    venue_interrupted = signal_number;
}

int main(int argc, char **argv)
{
    static contest_t contests[MAX_WORKLOADS];
    bool chosen[MAX_WORKLOADS] = {false};
    options_t options = read_options(argc, argv);
    for (int i = optind; i < argc; i++)
        choose_workloads(argv[i], chosen);
    if (optind == argc) {
        choose_workloads("topics", chosen);
        choose_workloads("queues", chosen);
    }
    char *folder = checked_folder(options.contest.folder);
    options.contest.folder = folder;
    prepare_environment();
    if (options.patient)
        raise_timeouts();
    signal(SIGINT, note_interrupt);
    signal(SIGTERM, note_interrupt);

    report_setting(&options.contest);
    bool succeeded = true;
    int count = 0;
    for (int i = 0; workloads[i].name && !venue_interrupted; i++) {
        if (!chosen[i])
            continue;
        succeeded &= contest_run(&contests[count], &workloads[i], &options.contest);
        if (!venue_interrupted)
            report_contest(&contests[count++]);
    }
    int missed = report_targets(contests, count);
    if (options.chart)
        succeeded &= chart_write(options.chart, contests, count);
    free(folder);
    return succeeded && !venue_interrupted && !(options.strict && missed) ? EXIT_SUCCESS : EXIT_FAILURE;
}
