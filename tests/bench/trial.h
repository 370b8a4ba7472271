/* One measurement of one peer, with each producer and consumer in its own process. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "bench/peer.h"

typedef struct {
    const peer_t *peer;
    load_t load;
    const char *parent_folder;
    int64_t duration_ms;
    uint64_t lead;

    /* The servers stay up from one run to the next, unless the load is about their start. */
    venue_t venue;
    int runs;
} trial_t;

/* Fails, saying why on stderr, unless every consumer got every message once and in order. */
bool trial_run(trial_t *self, stats_t *stats);
void trial_close(trial_t *self);

#endif
