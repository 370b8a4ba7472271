/* The SVG chart of zjms against the rival of each target. */
#ifndef BENCH_CHART_H
#define BENCH_CHART_H

#include "bench/contest.h"

bool chart_write(const char *path, const contest_t *contests, int count);

#endif
