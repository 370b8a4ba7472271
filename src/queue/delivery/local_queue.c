#include "queue/delivery/local_queue.h"

#include "queue/backlog/backlog.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/selector_cursor.h"

void local_queue_settle(queue_t *queue, const span_t *span)
{
for (span_t remaining = *span; remaining.count > 0;) {
bool is_absent;
span_t part = span_split_by(&remaining, &queue->absent, &is_absent);
span_release(queue, &part);
if (!is_absent) {
backlog_remove(queue, part.position, part.count, part.persistent, part.mean_size);
queue->counters.dequeued += part.count;
}
group_release(queue, &part, GROUP_SETTLED);
}
}

void local_queue_give_back(queue_t *queue, const span_t *span)
{
span_release(queue, span);
if (span->expires_ms != NEVER || span->delivery_count > 1) queue_recheck(queue, span->position, span_end(span));
queue->ops->offer(queue, span->position, span_end(span));
group_release(queue, span, GROUP_RETURNED);
}

void local_queue_note_delivered(queue_t *queue, const span_t *span)
{
backlog_mark(queue, span->position, span->count, span->persistent, span->delivery_count);
}

void local_queue_retry(queue_t *queue, const span_t *span, int64_t delay_ms)
{
local_queue_note_delivered(queue, span);
bool is_last = queue->policy.max_deliveries > 0 && span->delivery_count >= queue->policy.max_deliveries;
delay_ms = policy_delay_ms(&queue->policy, delay_ms);
if (is_last) queue_recheck(queue, span->position, span_end(span));
if (delay_ms == 0 || is_last) local_queue_give_back(queue, span);
else rest_begin(queue, span, delay_ms);
}

const queue_ops_t local_queue_ops = {
.offer = views_offer,
.work = dispatch_to_consumers,
.settle = local_queue_settle,
.give_back = local_queue_give_back,
.retry = local_queue_retry,
.note_delivered = local_queue_note_delivered,
};
