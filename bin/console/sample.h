/* What one account could see at one time, with what follows from it. It never changes, so threads share it. */
#ifndef CONSOLE_SAMPLE_H
#define CONSOLE_SAMPLE_H

#include <stdatomic.h>

#include "console/history.h"

typedef struct {
    atomic_uint references;
    snapshot_t snapshot; /* any failure to take it is its `absence` */
    json_t *overview;    /* the members of /api/overview that depend on it */
    int64_t cost_ms;
} sample_t;

/* With `records`, the snapshot is added to the history. */
sample_t *sample_take(admin_t *admin, snapshot_scope_t scope, history_t *history, bool records);
sample_t *sample_share(sample_t *self);
void sample_release(sample_t **self_p);

#endif
