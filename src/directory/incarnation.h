/*
 * Telling a host's true store from a copy of it. Each run of a dispatcher is a life. A host shows its latest lives when
 * it greets, and its peers remember how far they last saw it get. A store that was rewound, or that has a twin, tells a
 * story that does not pass through that point. Pure.
 *
 *   lives = [life...], oldest first
 *   life  = [number, incarnation, how many writes the store had synced by its end, or so far]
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
/* Fails the scan unless there is at least one life. */
void incarnation_history_scan(scan_t *scan, incarnation_history_t *self);

/* End the last life, and begin another, in a store that has synced `writes`. */
void incarnation_history_append(incarnation_history_t *self, uid128_t id, uint64_t writes);
incarnation_t *incarnation_history_current(incarnation_history_t *self);
/* NULL when the lineage passes through `seen`; else what is wrong with the store, such as "is older than it was". */
const char *incarnation_history_mismatch(const incarnation_history_t *self, const incarnation_t *seen);

#endif
