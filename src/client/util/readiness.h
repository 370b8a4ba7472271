/* A level-triggered descriptor for the application's event loop. A zeroed one is not open yet. */
#ifndef CLIENT_UTIL_READINESS_H
#define CLIENT_UTIL_READINESS_H

#include "base/error.h"

typedef struct {
    int fd;
    bool is_open;
    bool is_ready;
} readiness_t;

zjms_err_t readiness_open(readiness_t *self);
void readiness_close(readiness_t *self);
/* This makes a system call only when the state changes. */
void readiness_set(readiness_t *self, bool is_ready);

#endif
