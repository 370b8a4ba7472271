/* The benchmark's clock: the one behind Java's System.nanoTime too. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include "base/clock.h"

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* A signal ends the sleep early. */
static inline void sleep_until_ns(int64_t end_ns)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){end_ns / NS_PER_S, end_ns % NS_PER_S}, NULL);
}

static inline void sleep_ns(int64_t duration_ns)
{
    sleep_until_ns(now_ns() + duration_ns);
}

#endif
