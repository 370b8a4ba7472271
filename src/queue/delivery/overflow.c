#include "queue/delivery/overflow.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/queue_scan.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/state.h"

/* Find the oldest waiting messages of all lanes. */
static walk_result_t find_oldest(queue_t *queue, stretch_t *oldest)
{
    walk_result_t found = WALK_ENDED;
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        ranges_t places = {0};
        stretch_t first;
        ranges_add(&places, level_start(level), level_start(level + 1));
        walk_result_t result = walk_next(queue, &places, &(walk_t){.most = BATCH_MAX_COUNT}, &first);
        ranges_free(&places);
        if (result == WALK_WAITS)
            return result;
        if (result == WALK_FOUND && (found == WALK_ENDED || first.page->batch.born_ms <= oldest->page->batch.born_ms)) {
            *oldest = first;
            found = result;
        }
    }
    return found;
}

bool overflow_drop_oldest(queue_t *queue)
{
    uint64_t max_size = queue->policy.max_size;
    if (max_size == 0 || room_is_limited(queue) || queue->bytes <= max_size)
        return true;
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        if (consumer->prefetched.count > 0)
            prefetch_recall(consumer);
    while (queue->bytes > max_size) {
        stretch_t oldest;
        walk_result_t result = find_oldest(queue, &oldest);
        if (result != WALK_FOUND || queue->bytes <= max_size)
            return result != WALK_WAITS;
        uint32_t mean_size = MAX(oldest.page->mean_size, 1);
        oldest.count = (uint32_t)MIN(oldest.count, (queue->bytes - max_size + mean_size - 1) / mean_size);
        queue->counters.dropped += oldest.count;
        backlog_remove_stretch(queue, oldest);
    }
    return true;
}
