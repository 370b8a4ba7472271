#include "dispatcher/os/allocator.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

enum { TRIM_INTERVAL_MS = 500 };

void allocator_init(allocator_t *self, uint64_t budget)
{
    *self = (allocator_t){.deadline_ms = NEVER};
    /* With huge pages, the threads' stacks alone would be larger than the rest of an idle dispatcher. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
#ifdef __GLIBC__
    /* The loop's threads swap roles, so if each had its own arena, each would grow to the whole budget. */
    mallopt(M_ARENA_MAX, 1);
    /* Write batches and frames reuse heap memory, which avoids page faults. Only huge messages are mapped. */
    mallopt(M_MMAP_THRESHOLD, (int)(4 * MIB));
    mallopt(M_TOP_PAD, (int)MIB);
#endif
    allocator_set_budget(self, budget);
}

void allocator_set_budget(allocator_t *self, uint64_t budget)
{
    self->budget = budget;
#ifdef __GLIBC__
    mallopt(M_TRIM_THRESHOLD, (int)MIN(budget / 8, 32 * MIB));
#endif
}

void allocator_note_use(allocator_t *self, int64_t now_ms)
{
    self->was_used = true;
    if (self->deadline_ms == NEVER)
        self->deadline_ms = now_ms + TRIM_INTERVAL_MS;
}

void allocator_tick(allocator_t *self, int64_t now_ms)
{
    if (now_ms < self->deadline_ms)
        return;
#ifdef __GLIBC__
    if (!self->was_used || allocator_resident_bytes() > self->budget + self->budget / 8)
        malloc_trim(0);
#endif
    self->deadline_ms = self->was_used ? now_ms + TRIM_INTERVAL_MS : NEVER;
    self->was_used = false;
}

uint64_t allocator_resident_bytes(void)
{
    char text[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *second_field = read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return second_field ? strtoull(second_field, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}
