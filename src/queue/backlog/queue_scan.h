/*
 * Looking through a queue. Whoever looks keeps a set of the positions that it has yet to see, so nothing is examined
 * twice. On the way, expired messages are dropped and those out of deliveries become dead letters.
 */
#ifndef QUEUE_BACKLOG_QUEUE_SCAN_H
#define QUEUE_BACKLOG_QUEUE_SCAN_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

typedef enum {
    BUSY_SKIP, /* pass over what someone holds; it is offered again if it comes back */
    BUSY_FIND,
    BUSY_WAIT,
} on_busy_t;

typedef struct {
    const selector_t *selector;
    on_busy_t on_busy;
    bool finds_nothing; /* only tidies */
    bool mixes_groups;  /* what it finds may be of several */
    uint32_t most;
} queue_scan_t;

typedef enum {
    QUEUE_SCAN_FOUND,
    QUEUE_SCAN_ENDED,
    QUEUE_SCAN_WAITS, /* the queue is woken when it can go on */
} queue_scan_result_t;

/*
 * Find the first messages in `places` that match, and remove all before them from it. What is found stays in
 * `places` until queue_scan_pass, and is good until the queue changes. It is all busy or all not, and all of one group.
 */
queue_scan_result_t queue_scan_next(queue_t *queue, ranges_t *unscanned, const queue_scan_t *rules,
                                    page_slice_t *found);

static inline void queue_scan_pass(ranges_t *unscanned, page_slice_t slice)
{
    ranges_remove(unscanned, page_slice_position(slice), page_slice_position(slice) + slice.count);
}

/* Deal with the messages that may be expired or out of deliveries. */
void queue_scan_recheck(queue_t *queue);

#endif
