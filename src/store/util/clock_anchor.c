#include "store/util/clock_anchor.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

/* A wall clock that reads before 2020 has not been set. */
#define EARLIEST_SET_WALL_MS INT64_C(1577836800000)
/*
 * If the wall clock steps back by up to a day, it was corrected. A longer step means that it lost its time, and
 * messages must not age when it is set right again.
 */
#define LONGEST_CORRECTION_MS INT64_C(86400000)

enum { CLOCKS_AGREE_MS = 10000 };

static uid128_t read_boot_id(void)
{
    char text[64];
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (uid128_t){0};
    ssize_t size = read(fd, text, sizeof text);
    close(fd);
    size_t digits = 0;
    for (ssize_t i = 0; i < size; i++)
        if (text[i] != '-' && text[i] != '\n')
            text[digits++] = text[i];
    uid128_t boot;
    return uid_parse((slice_t){text, digits}, &boot) ? boot : (uid128_t){0};
}

clock_anchor_t clock_anchor_of_this_boot(void)
{
    int64_t wall_ms = clock_wall_ms();
    return (clock_anchor_t){
        .boot = read_boot_id(), .boot_ms = clock_boot_ms(), .wall_ms = wall_ms, .likely_wall_ms = wall_ms};
}

bool clock_anchor_is_same_boot(const clock_anchor_t *last, const clock_anchor_t *now)
{
    return !uid_is_none(now->boot) && uid_equals(last->boot, now->boot) && now->boot_ms >= last->boot_ms;
}

static int64_t elapsed_across_reboot(const clock_anchor_t *last, int64_t wall_ms)
{
    int64_t since_ms = wall_ms >= last->likely_wall_ms ? last->likely_wall_ms : last->wall_ms;
    return since_ms < EARLIEST_SET_WALL_MS ? 0 : MAX(wall_ms - since_ms, 0);
}

static void advance(clock_anchor_t *self, int64_t elapsed_ms, int64_t boot_ms, int64_t wall_ms)
{
    int64_t expected_wall_ms = self->likely_wall_ms + elapsed_ms;
    self->offset_ms += self->boot_ms + elapsed_ms - boot_ms;
    self->boot_ms = boot_ms;
    self->wall_ms = wall_ms;
    self->likely_wall_ms = wall_ms < expected_wall_ms - LONGEST_CORRECTION_MS ? expected_wall_ms : wall_ms;
}

/* Version 1.0 stored the boot clock of its own time namespace. Comparing with the wall clock detects that. */
static int64_t elapsed_within_boot(const clock_anchor_t *last, const clock_anchor_t *now)
{
    int64_t elapsed_ms = now->boot_ms - last->boot_ms;
    int64_t shifted_ms = elapsed_ms + clock_namespace_offset_ns / 1000000;
    int64_t wall_elapsed_ms = now->wall_ms - last->wall_ms;
    int64_t tolerance_ms = MIN(llabs(wall_elapsed_ms - elapsed_ms), CLOCKS_AGREE_MS);
    return shifted_ms >= 0 && llabs(wall_elapsed_ms - shifted_ms) < tolerance_ms ? shifted_ms : elapsed_ms;
}

clock_anchor_t clock_anchor_resume(const clock_anchor_t *last, const clock_anchor_t *now)
{
    bool same_boot = clock_anchor_is_same_boot(last, now);
    clock_anchor_t next = *last;
    next.boot = now->boot;
    advance(&next, same_boot ? elapsed_within_boot(last, now) : elapsed_across_reboot(last, now->wall_ms), now->boot_ms,
            now->wall_ms);
    return next;
}

void clock_anchor_refresh(clock_anchor_t *self)
{
    int64_t boot_ms = clock_boot_ms();
    advance(self, boot_ms - self->boot_ms, boot_ms, clock_wall_ms());
}

void clock_anchor_encode(const clock_anchor_t *self, char out[CLOCK_ANCHOR_SIZE])
{
    const uint64_t times[] = {htole64((uint64_t)self->boot_ms), htole64((uint64_t)self->offset_ms),
                              htole64((uint64_t)self->wall_ms), htole64((uint64_t)self->likely_wall_ms)};
    memcpy(out, self->boot.bytes, UID_SIZE);
    memcpy(out + UID_SIZE, times, sizeof times);
}

clock_anchor_t clock_anchor_decode(const char bytes[CLOCK_ANCHOR_SIZE])
{
    uint64_t times[4];
    memcpy(times, bytes + UID_SIZE, sizeof times);
    clock_anchor_t clock_anchor = {.boot_ms = (int64_t)le64toh(times[0]),
                                   .offset_ms = (int64_t)le64toh(times[1]),
                                   .wall_ms = (int64_t)le64toh(times[2]),
                                   .likely_wall_ms = (int64_t)le64toh(times[3])};
    memcpy(clock_anchor.boot.bytes, bytes, UID_SIZE);
    return clock_anchor;
}
