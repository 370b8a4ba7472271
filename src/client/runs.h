/* Growing a run that is kept outside a batch. */
#ifndef CLIENT_RUNS_H
#define CLIENT_RUNS_H

#include "wire/run.h"

/* Whether `next` can join `open`. Both are of one connection. */
static inline bool run_continues(const run_t *open, const run_t *next)
{
    const envelope_t *last = &open->envelope;
    const envelope_t *added = &next->envelope;
    bool has_same_times = open->born_ms == next->born_ms && open->expires_ms == next->expires_ms &&
                          open->due_ms == next->due_ms && last->timestamp_ms == added->timestamp_ms &&
                          last->expiration_ms == added->expiration_ms &&
                          last->delivery_time_ms == added->delivery_time_ms;
    return has_same_times && open->count < RUN_MAX_COUNT && last->sequence + open->count == added->sequence &&
           last->priority == added->priority && last->persistent == added->persistent &&
           slice_equals(last->destination, added->destination);
}

#endif
