/* The kinds of fault. Those that last a while overlap the ones that follow. */
#ifndef TORTURE_FAULT_INJECTOR_H
#define TORTURE_FAULT_INJECTOR_H

#include "torture/stage.h"

enum { FAULT_INJECTOR_KINDS = 16 };

typedef struct {
    unsigned seed;
    bool whole_cuts; /* no unsynced sector survives a power cut */
    int counts[FAULT_INJECTOR_KINDS];
    int sharing_count; /* of the kills and stops whose process had memory shared with another */
} fault_injector_t;

/* Cause one fault, drawn from the seed. */
void fault_injector_cause(fault_injector_t *self, stage_t *stage);
void fault_injector_report(const fault_injector_t *self, const stage_t *stage, FILE *out);

#endif
