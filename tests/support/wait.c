#include "support/wait.h"

#include <unistd.h>

enum { FIRST_PAUSE_US = 200, LONGEST_PAUSE_US = 10000 };

waiter_t waiter_start(void)
{
    return (waiter_t){clock_boot_ms() + WAIT_LIMIT_MS, FIRST_PAUSE_US};
}

bool waiter_pause(waiter_t *self)
{
    if (clock_boot_ms() > self->deadline_ms)
        return false;
    usleep((useconds_t)self->pause_us);
    if (self->pause_us < LONGEST_PAUSE_US)
        self->pause_us += self->pause_us / 2;
    return true;
}

void waiter_insist(waiter_t *self, const char *condition, const char *file, int line)
{
    if (!waiter_pause(self))
        ck_abort_msg("%s:%d: %s never came true", file, line, condition);
}

void let_time_pass(int64_t duration_ms)
{
    int64_t end_ns = clock_ns(CLOCK_BOOTTIME) + duration_ms * 1000000;
    struct timespec end = {end_ns / 1000000000, end_ns % 1000000000};
    while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &end, NULL) != 0)
        continue;
}

void let_others_run(void)
{
    usleep(1);
}
