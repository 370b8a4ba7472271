/*
 * Telling a host's true store from a copy of it. Each run of a dispatcher is a life. A host shows its latest lives when
 * it greets, and its peers remember how far they last saw it get. A store that was rewound, or that has a twin, tells a
 * story that does not pass through that point. Pure.
 *
 *   lives = [life...], oldest first
 *   life  = [number, incarnation, how many writes the store had synced by its end, or so far]
 */
#ifndef DIRECTORY_LINEAGE_H
#define DIRECTORY_LINEAGE_H

#include "base/uid.h"

enum { LINEAGE_LIVES = 32 };

typedef struct {
    uint64_t number; /* from 1; 0 for a host that was never seen */
    uid128_t incarnation;
    uint64_t writes;
} life_t;

typedef struct {
    life_t lives[LINEAGE_LIVES];
    size_t count;
} lineage_t;

void life_pack(buffer_t *out, const life_t *life);
life_t life_scan(scan_t *scan);
void lineage_pack(buffer_t *out, const lineage_t *self);
/* Fails the scan unless there is at least one life. */
void lineage_scan(scan_t *scan, lineage_t *self);

/* End the last life, and begin another, in a store that has synced `writes`. */
void lineage_begin_life(lineage_t *self, uid128_t incarnation, uint64_t writes);
life_t *lineage_present(lineage_t *self);
/* NULL when the lineage passes through `seen`; else what is wrong with the store, such as "is older than it was". */
const char *lineage_fault(const lineage_t *self, const life_t *seen);

#endif
