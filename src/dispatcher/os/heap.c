#include "dispatcher/os/heap.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

enum { TRIM_INTERVAL_MS = 500 };

void heap_init(heap_t *self, uint64_t budget)
{
    *self = (heap_t){.budget = budget, .deadline_ms = NEVER};
    /* One huge page for each thread's stack would be more than all else that an idle dispatcher holds. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
#ifdef __GLIBC__
    /* Threads swap roles, so with an arena each, every arena would grow to the whole budget. */
    mallopt(M_ARENA_MAX, 1);
    /* Batches and frames are reused from the heap, without page faults; only huge messages get mappings. */
    mallopt(M_MMAP_THRESHOLD, (int)(4 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)MIN(budget / 8, 32 * MIB));
    mallopt(M_TOP_PAD, (int)MIB);
#endif
}

void heap_note_use(heap_t *self, int64_t now_ms)
{
    self->was_used = true;
    if (self->deadline_ms == NEVER)
        self->deadline_ms = now_ms + TRIM_INTERVAL_MS;
}

void heap_tick(heap_t *self, int64_t now_ms)
{
    if (now_ms < self->deadline_ms)
        return;
#ifdef __GLIBC__
    if (!self->was_used || heap_resident_bytes() > self->budget + self->budget / 8)
        malloc_trim(0);
#endif
    self->deadline_ms = self->was_used ? now_ms + TRIM_INTERVAL_MS : NEVER;
    self->was_used = false;
}

uint64_t heap_resident_bytes(void)
{
    char text[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *second_field = read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return second_field ? strtoull(second_field, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}
