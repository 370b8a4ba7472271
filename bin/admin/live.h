/* Topics and their live subscribers, read from the registry, so they list with no dispatcher. */
#ifndef ADMIN_LIVE_H
#define ADMIN_LIVE_H

#include "admin/admin.h"

/* A row for each live subscriber. Those of other hosts have null counters. */
zjms_err_t live_subscribers(admin_t *admin, json_t **rows_p);
/* A row for each topic or pattern that is declared or subscribed to, with the sums of its live subscribers. */
zjms_err_t live_topics(admin_t *admin, json_t **rows_p);

#endif
