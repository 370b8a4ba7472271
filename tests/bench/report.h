/* The results on stdout, as tables that read well both on a terminal and as Markdown. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "bench/contest.h"

const char *figure_name(figure_t figure);

void report_setting(const contest_options_t *options);
void report_contest(const contest_t *contest);
/* Returns how many results fall short of what they must reach. */
int report_targets(const contest_t *contests, int count);

#endif
