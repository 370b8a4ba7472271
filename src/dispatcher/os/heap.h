/* Keeping the process's resident memory close to what it is really using. */
#ifndef DISPATCHER_OS_HEAP_H
#define DISPATCHER_OS_HEAP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t budget;
    int64_t deadline_ms; /* for heap_tick; NEVER once all is given back */
    bool was_used;
} heap_t;

/* Call before any thread starts. */
void heap_init(heap_t *self, uint64_t budget);
void heap_note_use(heap_t *self, int64_t now_ms);
/* Give freed memory back to the system once work has paused, or while the process is over its budget. */
void heap_tick(heap_t *self, int64_t now_ms);
uint64_t heap_resident_bytes(void);

#endif
