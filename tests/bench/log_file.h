/* The quickest way to keep bytes: a zero-filled file that is overwritten and synced. */
#ifndef BENCH_LOG_FILE_H
#define BENCH_LOG_FILE_H

#include <sys/types.h>

#include "bench/role.h"

typedef struct {
    int fd;
    off_t end;
} log_file_t;

/* A peer's `prepare`, so that the filling is not timed. */
void log_file_prepare(role_t *role);
log_file_t log_file_open(void);
void log_file_append_and_sync(log_file_t *self, const char *data, size_t size);

#endif
