/* Waiting for a condition, with a deadline that only a real fault reaches. */
#ifndef SUPPORT_WAIT_H
#define SUPPORT_WAIT_H

#ifndef __cplusplus
#include <stdatomic.h>
#endif

#include "base/clock.h"
#include "support/test.h"

/* How long to wait for something that must happen. A sanitizer makes the work itself many times slower. */
enum { WAIT_LIMIT_MS = SANITIZED ? 90000 : 30000 };

typedef struct {
    int64_t deadline_ms;
    int pause_us;
} waiter_t;

waiter_t waiter_start(void);
/* Pause a little longer each time. False once the deadline has passed. */
bool waiter_pause(waiter_t *self);
/* The same, but then it fails the test. */
void waiter_insist(waiter_t *self, const char *condition, const char *file, int line);

#define WAIT_UNTIL(condition)                              \
    for (waiter_t waiter_ = waiter_start(); !(condition);) \
    waiter_insist(&waiter_, #condition, __FILE__, __LINE__)

/* For tests of time itself, such as a lifetime that must run out. Never a way to wait for another process. */
void let_time_pass(int64_t duration_ms);
/* Gives a call that must not overlap this one a chance to do so. sched_yield would wait behind every busy process. */
void let_others_run(void);

#endif
