/* Everything that top, metrics and the console show, taken at one time. It needs no dispatcher, and does not wait for
 * one. */
#ifndef ADMIN_SNAPSHOT_H
#define ADMIN_SNAPSHOT_H

#include "admin/admin.h"

typedef struct {
    int64_t taken_ms;
    json_t *topics;
    /*
     * These are NULL if no dispatcher answered, and a standby has only `status`. `status` and `peers` are also NULL for
     * a user who may not see them, and `peers` if the host is not in a cluster.
     */
    json_t *status;
    json_t *queues;
    json_t *subscriptions;
    json_t *peers;
    failure_t absence; /* why none answered */
} snapshot_t;

/* In a snapshot of one host, a queue that another host owns has only what waits here to be forwarded. */
typedef enum { SNAPSHOT_OF_GROUP, SNAPSHOT_OF_HOST, SNAPSHOT_WITHOUT_STATUS } snapshot_scope_t;

zjms_err_t snapshot_take(snapshot_t *self, admin_t *admin, snapshot_scope_t scope);
void snapshot_free(snapshot_t *self);

#endif
