/* The mapped file through which the benchmark paces and watches a trial's processes. ActiveMqRole.java knows it too. */
#ifndef BENCH_BOARD_H
#define BENCH_BOARD_H

#include <assert.h>
#include <stdatomic.h>

#include "bench/load.h"

#define BOARD_FILE "board"

typedef enum { PHASE_SETTING_UP, PHASE_WARMING, PHASE_MEASURING, PHASE_STOPPING } phase_t;

enum { CACHE_LINE = 64, MAX_SAMPLES = 1 << 22 };

/* Written by one process alone. */
typedef struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t count;
    _Atomic int64_t ready;
    _Atomic int64_t first_ns;
    _Atomic int64_t last_ns;
} tally_t;

typedef struct {
    _Atomic int64_t phase;
    tally_t producers[MAX_PRODUCERS];
    tally_t consumers[MAX_CONSUMERS];
    tally_t probe;
    tally_t samples; /* how many of `sample_ns` are filled */
    int64_t sample_ns[MAX_SAMPLES];
} board_t;

static_assert(offsetof(board_t, producers) == 64 && offsetof(board_t, consumers) == 1088 &&
                  offsetof(board_t, probe) == 7488 && offsetof(board_t, sample_ns) == 7616,
              "ActiveMqRole.java has these offsets");

#endif
