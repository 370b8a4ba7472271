/*
 * Clocks. Timers and lifetimes run on the boot clock, which no one can set and which every process of a host shares.
 * It is CLOCK_BOOTTIME as read outside any time namespace, so containers that share a home agree on it.
 */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

/* A time that never comes. */
#define NEVER INT64_MAX

/* What this process's time namespace adds to CLOCK_BOOTTIME. */
extern int64_t clock_namespace_offset_ns;

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline struct timespec timespec_of_ns(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / 1000000000, .tv_nsec = (long)(ns % 1000000000)};
}

static inline int64_t clock_boot_ns(void)
{
    return clock_ns(CLOCK_BOOTTIME) - clock_namespace_offset_ns;
}

static inline int64_t clock_boot_ms(void)
{
    return clock_boot_ns() / 1000000;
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
