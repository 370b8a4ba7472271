/* Waiting for a condition, with a deadline that only a real fault reaches. */
#ifndef SUPPORT_WAIT_H
#define SUPPORT_WAIT_H

#include <stdatomic.h>

#include "base/clock.h"
#include "support/test.h"

/* How long to wait for something that must happen. */
enum { PATIENCE_MS = 30000 };

typedef struct {
    int64_t deadline_ms;
    int pause_us;
} waiter_t;

waiter_t waiter_start(void);
/* Pause a little longer each time. False once patience has run out. */
bool waiter_pause(waiter_t *self);

#define WAIT_UNTIL(condition)                              \
    for (waiter_t waiter_ = waiter_start(); !(condition);) \
        if (waiter_pause(&waiter_)) {                      \
        } else                                             \
            ck_abort_msg("%s never came true", #condition)

/* For tests of time itself, such as a lifetime that must run out. Never a way to wait for another process. */
void let_time_pass(int64_t duration_ms);

#endif
