/* The kinds of fault. Those that last a while overlap the ones that follow. */
#ifndef TORTURE_MISCHIEF_H
#define TORTURE_MISCHIEF_H

#include "torture/stage.h"

enum { MISCHIEF_KINDS = 13 };

typedef struct {
    unsigned seed;
    bool whole_cuts; /* no unsynced sector survives a power cut */
    int counts[MISCHIEF_KINDS];
} mischief_t;

/* Cause one fault, drawn from the seed. */
void mischief_cause(mischief_t *self, stage_t *stage);
void mischief_report(const mischief_t *self, const stage_t *stage, FILE *out);

#endif
