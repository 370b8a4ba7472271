/*
 * Detects a store that was cloned or restored from a backup. Each run of a dispatcher is an incarnation. A host sends
 * its latest incarnations in its greeting, and each peer remembers the last incarnation and write count that it saw.
 * The history of a cloned or restored store does not contain that point. This code does no I/O.
 *
 *   history     = [incarnation...], oldest first
 *   incarnation = [number, id, how many writes the store had synced by its end, or so far]
 */
#ifndef DIRECTORY_INCARNATION_H
#define DIRECTORY_INCARNATION_H

#include "base/uid.h"

enum { INCARNATIONS_KEPT = 32 };

typedef struct {
    uint64_t number; /* from 1; 0 for a host that was never seen */
    uid128_t id;
    uint64_t writes;
} incarnation_t;

typedef struct {
    incarnation_t incarnations[INCARNATIONS_KEPT];
    size_t count;
} incarnation_history_t;

void incarnation_pack(buffer_t *out, const incarnation_t *incarnation);
incarnation_t incarnation_scan(scan_t *scan);
void incarnation_history_pack(buffer_t *out, const incarnation_history_t *self);
/* The scan fails unless there is at least one incarnation. */
void incarnation_history_scan(scan_t *scan, incarnation_history_t *self);

/* End the last incarnation and add a new one. `writes` is how many writes the store has synced. */
void incarnation_history_append(incarnation_history_t *self, uid128_t id, uint64_t writes);
incarnation_t *incarnation_history_current(incarnation_history_t *self);
/* Returns NULL if the history contains `seen`. Otherwise it returns the words that follow "the store of host X". */
const char *incarnation_history_mismatch(const incarnation_history_t *self, const incarnation_t *seen);

#endif
