/*
 * An index of a queue's messages by the sort key of one identifier (selector/bounds.h). With it, each selective
 * consumer of a deep queue looks only at its candidates: the messages that are within its selector's bound.
 *
 * The index is made of segments, each of which covers a stretch of positions. The first scan to reach a stretch builds
 * its segment from the cache, and later scans share it, even after the messages have left the cache. Segments take at
 * most an eighth of max_memory. The least recently used is dropped first, and built again if it is needed.
 */
#ifndef QUEUE_BACKLOG_MESSAGE_INDEX_H
#define QUEUE_BACKLOG_MESSAGE_INDEX_H

#include "queue/backlog/queue.h"
#include "selector/bounds.h"

/* What one scanner has learnt from the segment that it last used. This does not depend on the segment's staying. */
typedef struct {
    const bound_t *bound;
    bool is_shared; /* Other scanners may take the same messages. */
    bool has_any;
    range_t span;
    uint64_t *bits; /* If it has any, this has a bit for each position of the span. */
} candidates_t;

/*
 * Return the first positions of `place` that may have candidates. No position before them has any. The result is empty
 * if it is not yet known where the next one is. All of `place` must be offered, and of one priority level.
 */
range_t candidates_next(candidates_t *self, queue_t *queue, range_t place);
/* Free its memory. It can still be used. */
void candidates_forget(candidates_t *self);

/* The messages at these positions have been removed. */
void message_indexes_note_gone(queue_t *queue, range_t range);
void message_indexes_free(queue_t *queue);
/* For the invariants: whether every cached message in a segment is there under its key. It adds up their memory. */
bool message_indexes_are_sound(queue_t *queue, uint64_t *memory_p);

#endif
