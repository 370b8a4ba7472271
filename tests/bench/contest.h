/* One workload, run by zjms and its rivals in alternation so that the machine's moods fall on all alike. */
#ifndef BENCH_CONTEST_H
#define BENCH_CONTEST_H

#include "bench/trial.h"
#include "bench/workloads.h"

enum { MAX_ROUNDS = 25, MAX_ENTRANTS = MAX_RIVALS + MAX_BASELINES + 1 };

typedef struct {
    int rounds;
    int64_t duration_ms;
    uint64_t lead;
    const char *folder;
    const char *peers; /* a comma-separated choice of rivals, or NULL for all */
    bool slow_peers;
} contest_options_t;

typedef struct {
    const char *name;
    bool syncs;
    bool failed;
    stats_t rounds[MAX_ROUNDS];
} entrant_t;

typedef struct {
    const workload_t *workload;
    int rounds;
    entrant_t entrants[MAX_ENTRANTS]; /* zjms first */
    int entrant_count;
} contest_t;

typedef struct {
    double median;
    double least;
    double most;
} spread_t;

typedef struct {
    const target_t *target;
    const entrant_t *rival; /* NULL for a figure by itself */
    spread_t result;
    bool meets_must;
    bool meets_aim;
} verdict_t;

/* False if any entrant failed. */
bool contest_run(contest_t *self, const workload_t *workload, const contest_options_t *options);

spread_t contest_figure(const contest_t *self, const entrant_t *entrant, figure_t figure);
/* Zjms's figure over the rival's, round by round. */
spread_t contest_ratio(const contest_t *self, const entrant_t *rival, figure_t figure);
/* False if there is no such target, or its rival did not run. */
bool contest_judge(const contest_t *self, int target_index, verdict_t *verdict);

static inline bool figure_more_is_better(figure_t figure)
{
    return figure == FIGURE_RATE || figure == FIGURE_DELIVERIES || figure == FIGURE_SEND_RATE;
}

#endif
