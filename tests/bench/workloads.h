/* The workloads, whom zjms meets in each, and the figures that it is held to. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "bench/load.h"

enum { MAX_RIVALS = 11, MAX_BASELINES = 2, MAX_TARGETS = 4 };

/* For `against`: the rival with the best figure among those that sync. */
#define FASTEST_THAT_SYNCS "fastest that syncs"

/* Zjms's figure as a multiple of a rival's, or by itself if `against` is NULL. A bound of 0 is none. */
typedef struct {
    figure_t figure;
    const char *against;
    double must;
    double aim;
} target_t;

/* Zjms again, under another load. */
typedef struct {
    const char *name;
    load_t load;
} baseline_t;

typedef struct {
    const char *name;
    const char *group;
    const char *title;
    load_t load;
    unsigned stats; /* to show, as bits */
    const char *rivals[MAX_RIVALS];
    baseline_t baselines[MAX_BASELINES];
    target_t targets[MAX_TARGETS];
    const char *subject; /* the peer that is held to the targets, if not zjms in C */
} workload_t;

/* Ends with an entry that has no name. */
extern const workload_t workloads[];

/* The load with defaults in place of the fields that it leaves out. */
load_t load_completed(load_t load);

#endif
