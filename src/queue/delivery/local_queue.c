#include "queue/delivery/local_queue.h"

#include "queue/backlog/backlog.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/selector_cursor.h"

void local_queue_settle(queue_t *queue, const delivery_range_t *range)
{
    for (delivery_range_t remaining = *range; remaining.count > 0;) {
        bool is_absent;
        delivery_range_t part = delivery_range_split_by(&remaining, &queue->absent, &is_absent);
        delivery_range_release(queue, &part);
        if (!is_absent) {
            backlog_remove(queue, part.position, part.count, part.persistent, part.mean_size);
            queue->counters.dequeued += part.count;
        }
        group_release(queue, &part, GROUP_SETTLED);
    }
}

void local_queue_give_back(queue_t *queue, const delivery_range_t *range)
{
    delivery_range_release(queue, range);
    if (range->expires_ms != NEVER || range->delivery_count > 1)
        queue_recheck(queue, range->position, delivery_range_end(range));
    queue->ops->offer(queue, range->position, delivery_range_end(range));
    group_release(queue, range, GROUP_RETURNED);
}

void local_queue_note_delivered(queue_t *queue, const delivery_range_t *range)
{
    backlog_mark(queue, range->position, range->count, range->persistent, range->delivery_count);
}

void local_queue_retry(queue_t *queue, const delivery_range_t *range, int64_t delay_ms)
{
    local_queue_note_delivered(queue, range);
    bool is_last = queue_is_last_delivery(queue, range->delivery_count);
    delay_ms = policy_delay_ms(&queue->policy, delay_ms, range->delivery_count);
    if (is_last)
        queue_recheck(queue, range->position, delivery_range_end(range));
    if (delay_ms == 0 || is_last)
        local_queue_give_back(queue, range);
    else
        redelivery_begin(queue, range, delay_ms);
}

const queue_ops_t local_queue_ops = {
    .offer = cursors_offer,
    .work = dispatch_to_consumers,
    .settle = local_queue_settle,
    .give_back = local_queue_give_back,
    .retry = local_queue_retry,
    .note_delivered = local_queue_note_delivered,
};
