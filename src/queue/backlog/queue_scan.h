/*
 * Scans a queue for messages. Each caller keeps a set of the positions that it has not yet scanned, so nothing is
 * examined twice. On the way, expired messages are dropped or become dead letters, as do those that have reached
 * max_deliveries.
 */
#ifndef QUEUE_BACKLOG_QUEUE_SCAN_H
#define QUEUE_BACKLOG_QUEUE_SCAN_H

#include "queue/backlog/message_index.h"
#include "queue/util/page.h"

typedef enum {
    BUSY_SKIP, /* Skip held messages. They are offered again if they are given back. */
    BUSY_FIND,
    BUSY_WAIT,
} on_busy_t;

typedef struct {
    const selector_t *selector;
    candidates_t *candidates; /* If this is not NULL, the scan passes over all other messages. */
    on_busy_t on_busy;
    bool finds_nothing; /* Only remove undeliverable messages. */
    bool mixes_groups;  /* A result may span several message groups. */
    uint32_t most;
} queue_scan_t;

typedef enum {
    QUEUE_SCAN_FOUND,
    QUEUE_SCAN_ENDED,
    QUEUE_SCAN_WAITS, /* The queue is woken when the scan can continue. */
} queue_scan_result_t;

/*
 * Find the first matching messages in `unscanned`, and remove all earlier positions from that set. The result stays in
 * the set until queue_scan_pass, and is valid until the queue changes. Its messages are all busy or all not busy.
 * Unless `mixes_groups` is set, they are all of one message group.
 */
queue_scan_result_t queue_scan_next(queue_t *queue, ranges_t *unscanned, const queue_scan_t *rules,
                                    page_slice_t *found);

static inline void queue_scan_pass(ranges_t *unscanned, page_slice_t slice)
{
    ranges_remove(unscanned, page_slice_position(slice), page_slice_position(slice) + slice.count);
}

/*
 * A subscription's dead letters are copies of messages that it may share with many others, so they take new space.
 * Returns true if its sweeps for expired messages must wait for the disk. The queue is then woken later.
 */
bool queue_scan_put_off_sweeps(queue_t *queue);
/* Remove the messages in `to_recheck` that have expired or reached max_deliveries. */
void queue_scan_recheck(queue_t *queue);

#endif
