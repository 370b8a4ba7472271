/* The faults of a run with --failover. Each lasts until its cause returns, while messages keep coming. */
#ifndef TORTURE_PAIR_FAULTS_H
#define TORTURE_PAIR_FAULTS_H

#include "torture/pair.h"

enum { PAIR_FAULT_KINDS = 9 };

typedef struct {
    pair_t *pair;
    unsigned seed;
    int64_t messages; /* how many to confirm during each fault */
    int counts[PAIR_FAULT_KINDS];
    int take_overs;
    machine_t *active; /* when the last fault began */
    machine_t *standby;
    int cards[64]; /* kinds, so that a short run has each */
    int cards_left;
} pair_faults_t;

void pair_faults_cause(pair_faults_t *self);
void pair_faults_report(const pair_faults_t *self, FILE *out);

#endif
