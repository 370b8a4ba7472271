#include "queue/cluster/queue_kinds.h"

#include "queue/cluster/forward.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/unacked_export.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/local_queue.h"
#include "queue/delivery/selector_cursor.h"

static void outbox_offer(queue_t *queue, uint64_t from, uint64_t to)
{
    forwarder_offer(queue, from, to);
    cursors_offer(queue, from, to);
}

const queue_ops_t outbox_queue_ops = {
    .is_outbox = true,
    .offer = outbox_offer,
    .work = forwarder_work,
    .settle = local_queue_settle,
    .give_back = local_queue_give_back,
    .retry = local_queue_retry,
    .note_delivered = local_queue_note_delivered,
    .released = unacked_exports_note_released,
};

static void proxy_settle(queue_t *queue, const delivery_range_t *range)
{
    delivery_range_release(queue, range);
    remote_ack_settle(queue, range);
}

static void proxy_retry(queue_t *queue, const delivery_range_t *range, int64_t delay_ms)
{
    delivery_range_release(queue, range);
    remote_ack_return(queue, range, delay_ms);
}

const queue_ops_t proxy_queue_ops = {
    .offer = cursors_offer,
    .work = dispatch_to_consumers,
    .settle = proxy_settle,
    /* The owner takes undelivered messages back by itself, when the epoch changes. */
    .give_back = delivery_range_release,
    .retry = proxy_retry,
    .note_delivered = remote_ack_note_seen,
};
