/* Everything that top and metrics show, taken at one time. It needs no dispatcher, and does not wait for one. */
#ifndef ADMIN_SNAPSHOT_H
#define ADMIN_SNAPSHOT_H

#include "admin/admin.h"

typedef struct {
    int64_t taken_ms;
    json_t *topics;
    /* These are NULL if no dispatcher answered. `peers` is also NULL if the host is not in a cluster. */
    json_t *status;
    json_t *queues;
    json_t *subscriptions;
    json_t *peers;
    failure_t absence; /* why none answered */
} snapshot_t;

zjms_err_t snapshot_take(snapshot_t *self, admin_t *admin);
void snapshot_free(snapshot_t *self);

#endif
