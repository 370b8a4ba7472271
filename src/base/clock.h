/* Clocks. Timers and lifetimes run on the boot clock, which no one can set and which every process of a host shares. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

/* A time that never comes. */
#define NEVER INT64_MAX

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline struct timespec timespec_of_ns(int64_t ns)
{
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}

static inline int64_t clock_boot_ms(void)
{
    return clock_ns(CLOCK_BOOTTIME) / 1000000;
}

static inline int64_t clock_wall_ms(void)
{
    return clock_ns(CLOCK_REALTIME) / 1000000;
}

/* A negative duration, or one that would overflow, never ends. */
static inline int64_t time_after(int64_t start_ms, int64_t duration_ms)
{
    int64_t end_ms;
    return duration_ms < 0 || __builtin_add_overflow(start_ms, duration_ms, &end_ms) ? NEVER : end_ms;
}

/* Never negative, which as a timeout would mean for ever. */
static inline int64_t time_left_ms(int64_t deadline_ms)
{
    int64_t now_ms = clock_boot_ms();
    return deadline_ms > now_ms ? deadline_ms - now_ms : 0;
}

#endif
