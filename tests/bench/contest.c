#include "bench/contest.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static bool is_listed(const char *list, const char *name)
{
    size_t size = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at++) {
        if ((at == list || at[-1] == ',') && (at[size] == ',' || at[size] == '\0'))
            return true;
    }
    return false;
}

static void enter(contest_t *self, trial_t *trials, const char *name, const peer_t *peer, load_t load,
                  const contest_options_t *options)
{
    self->entrants[self->entrant_count] = (entrant_t){.name = name, .syncs = peer->syncs};
    trials[self->entrant_count++] = (trial_t){.peer = peer,
                                              .load = load_completed(load),
                                              .parent_folder = options->folder,
                                              .duration_ms = options->duration_ms,
                                              .lead = options->lead};
}

static void enter_all(contest_t *self, trial_t *trials, const contest_options_t *options)
{
    const workload_t *workload = self->workload;
    const peer_t *subject = workload->subject ? peer_find(workload->subject) : zjms_peers;
    enter(self, trials, subject->name, subject, workload->load, options);
    for (int i = 0; i < MAX_BASELINES && workload->baselines[i].name; i++)
        enter(self, trials, workload->baselines[i].name, zjms_peers, workload->baselines[i].load, options);
    for (int i = 0; i < MAX_RIVALS && workload->rivals[i]; i++) {
        const char *name = workload->rivals[i];
        const peer_t *peer = peer_find(name);
        bool may_be_slow = options->slow_peers || options->peers;
        if (options->peers && !is_listed(options->peers, name))
            continue;
        if (peer && (may_be_slow || !peer->is_slow))
            enter(self, trials, name, peer, workload->load, options);
        else if (!peer && may_be_slow)
            warnx("%s is left out, as its client library was missing when the benchmark was built", name);
    }
}

bool contest_run(contest_t *self, const workload_t *workload, const contest_options_t *options)
{
    trial_t trials[MAX_ENTRANTS];
    bool all_ran = true;
    *self = (contest_t){.workload = workload, .rounds = options->rounds};
    enter_all(self, trials, options);
    for (int round = 0; round < self->rounds; round++) {
        for (int turn = 0; turn < self->entrant_count && !venue_interrupted; turn++) {
            int i = round % 2 ? self->entrant_count - 1 - turn : turn;
            entrant_t *entrant = &self->entrants[i];
            if (entrant->failed || trial_run(&trials[i], &entrant->rounds[round]))
                continue;
            if (!venue_interrupted)
                warnx("%s failed in %s", entrant->name, workload->name);
            entrant->failed = true;
            all_ran = false;
        }
    }
    for (int i = 0; i < self->entrant_count; i++)
        trial_close(&trials[i]);
    return all_ran;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static spread_t spread_of(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_numbers);
    return (spread_t){(values[(count - 1) / 2] + values[count / 2]) / 2, values[0], values[count - 1]};
}

spread_t contest_figure(const contest_t *self, const entrant_t *entrant, figure_t figure)
{
    double values[MAX_ROUNDS];
    for (int i = 0; i < self->rounds; i++)
        values[i] = entrant->rounds[i].of[figure];
    return spread_of(values, self->rounds);
}

spread_t contest_ratio(const contest_t *self, const entrant_t *rival, figure_t figure)
{
    double values[MAX_ROUNDS];
    for (int i = 0; i < self->rounds; i++)
        values[i] = self->entrants[0].rounds[i].of[figure] / rival->rounds[i].of[figure];
    return spread_of(values, self->rounds);
}

static bool is_as_good(figure_t figure, double value, double bound)
{
    return figure_more_is_better(figure) ? value >= bound : value <= bound;
}

static const entrant_t *find_rival(const contest_t *self, const target_t *target)
{
    const entrant_t *best = NULL;
    bool any_that_syncs = strcmp(target->against, FASTEST_THAT_SYNCS) == 0;
    for (int i = 1; i < self->entrant_count; i++) {
        const entrant_t *rival = &self->entrants[i];
        if (rival->failed || !(any_that_syncs ? rival->syncs : strcmp(rival->name, target->against) == 0))
            continue;
        if (!best || is_as_good(target->figure, contest_figure(self, rival, target->figure).median,
                                contest_figure(self, best, target->figure).median))
            best = rival;
    }
    return best;
}

bool contest_judge(const contest_t *self, int target_index, verdict_t *verdict)
{
    const target_t *target = &self->workload->targets[target_index];
    if ((target->must == 0 && target->aim == 0) || self->entrants[0].failed)
        return false;
    const entrant_t *rival = target->against ? find_rival(self, target) : NULL;
    if (target->against && !rival)
        return false;
    spread_t result =
        rival ? contest_ratio(self, rival, target->figure) : contest_figure(self, self->entrants, target->figure);
    *verdict = (verdict_t){.target = target,
                           .rival = rival,
                           .result = result,
                           .meets_must = target->must == 0 || is_as_good(target->figure, result.median, target->must),
                           .meets_aim = target->aim != 0 && is_as_good(target->figure, result.median, target->aim)};
    return true;
}
