/* Tunes malloc and returns freed memory, so that the dispatcher's resident size stays close to what it uses. */
#ifndef DISPATCHER_OS_ALLOCATOR_H
#define DISPATCHER_OS_ALLOCATOR_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t budget;
    int64_t deadline_ms; /* when allocator_tick is due; NEVER once all is returned */
    bool was_used;
} allocator_t;

/* Call before any thread starts. */
void allocator_init(allocator_t *self, uint64_t budget);
void allocator_set_budget(allocator_t *self, uint64_t budget);
void allocator_note_use(allocator_t *self, int64_t now_ms);
/* Give freed memory back to the system once work has paused, or while the process is over its budget. */
void allocator_tick(allocator_t *self, int64_t now_ms);
uint64_t allocator_resident_bytes(void);

#endif
