/* The non-persistent messages that outgrew memory. They stay in the home, in a tier that is opened on first use. */
#ifndef STORE_POSTGRESQL_SCRATCH_H
#define STORE_POSTGRESQL_SCRATCH_H

#include "store/tier.h"

typedef struct {
    path_t folder;
    reporter_t reporter;
    tier_t tier;
    failure_t failure; /* why the tier is degraded */
} scratch_t;

/* It removes what an earlier dispatcher left in `folder`. */
void scratch_init(scratch_t *self, const char *folder, reporter_t reporter);
void scratch_close(scratch_t *self);

/* Validates a write batch, and makes sure that scratch_apply cannot fail. It counts the batch's persistent changes. */
zjms_err_t scratch_prepare(scratch_t *self, slice_t changes, size_t *persistent_count);
void scratch_apply(scratch_t *self, slice_t changes, int64_t clock_offset_ms);
/* Lets queries see every change. */
zjms_err_t scratch_catch_up(scratch_t *self);
/* Commits, and returns disk space. Returns whether there is more to do at once. */
bool scratch_upkeep(scratch_t *self);

#endif
