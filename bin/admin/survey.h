/* Everything that top and metrics show, taken at one time. It needs no dispatcher, and does not wait for one. */
#ifndef ADMIN_SURVEY_H
#define ADMIN_SURVEY_H

#include "admin/console.h"

typedef struct {
    int64_t taken_ms;
    json_t *topics;
    /* These are NULL when no dispatcher answered; `peers` is also where the host is in no group. */
    json_t *status;
    json_t *queues;
    json_t *subscriptions;
    json_t *peers;
    failure_t absence; /* why none answered */
} survey_t;

zjms_err_t survey_take(survey_t *self, console_t *console);
void survey_free(survey_t *self);

#endif
