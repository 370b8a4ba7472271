#include "queue/delivery/overflow.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/drop_log.h"
#include "queue/backlog/queue_scan.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/state.h"

/* Find the oldest waiting messages across all priority levels. */
static queue_scan_result_t find_oldest(queue_t *queue, page_slice_t *oldest)
{
    queue_scan_result_t found = QUEUE_SCAN_ENDED;
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        ranges_t unscanned = {0};
        page_slice_t first;
        ranges_add(&unscanned, level_start(level), level_start(level + 1));
        queue_scan_result_t result =
            queue_scan_next(queue, &unscanned, &(queue_scan_t){.most = BATCH_MAX_COUNT}, &first);
        ranges_free(&unscanned);
        if (result == QUEUE_SCAN_WAITS)
            return result;
        if (result == QUEUE_SCAN_FOUND &&
            (found == QUEUE_SCAN_ENDED || first.page->batch.born_ms <= oldest->page->batch.born_ms)) {
            *oldest = first;
            found = result;
        }
    }
    return found;
}

bool overflow_drop_oldest(queue_t *queue)
{
    uint64_t max_size = queue->policy.max_size;
    if (max_size == 0 || queue_is_limited(queue) || queue->bytes <= max_size)
        return true;
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        if (consumer->prefetched.count > 0)
            prefetch_recall(consumer);
    while (queue->bytes > max_size) {
        page_slice_t oldest;
        queue_scan_result_t result = find_oldest(queue, &oldest);
        if (result != QUEUE_SCAN_FOUND || queue->bytes <= max_size)
            return result != QUEUE_SCAN_WAITS;
        uint32_t mean_size = MAX(oldest.page->mean_size, 1);
        oldest.count = (uint32_t)MIN(oldest.count, (queue->bytes - max_size + mean_size - 1) / mean_size);
        drop_log_add(queue, DROP_OLDEST, oldest.count);
        backlog_remove_slice(queue, oldest);
    }
    return true;
}
