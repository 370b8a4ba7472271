/*
 * The delivery logs of consumers that have ended. Thousands may end at once, and removing a file is slow, so
 * they are removed a few at a time between other work. All zeros is an empty set.
 */
#ifndef DISPATCHER_STORAGE_SPENT_LOGS_H
#define DISPATCHER_STORAGE_SPENT_LOGS_H

#include "registry/home.h"
#include "wire/delivery_log.h"

typedef struct spent_log spent_log_t;

typedef struct {
    spent_log_t *newest;
} spent_logs_t;

/* This takes the mapping. The store must have all that the log says. */
void spent_logs_add(spent_logs_t *self, const char *name, delivery_log_t *delivery_log);
/* Remove at least one if there is any, and go on for `duration_ms`, which may be ZJMS_FOREVER. True if some are left.
 */
bool spent_logs_remove(spent_logs_t *self, const home_t *home, int64_t duration_ms);

#endif
