#include "queue/delivery/local_consumer.h"

#include "queue/delivery/dispatch.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"

bool local_consumer_report(consumer_t *consumer)
{
    (void)consumer;
    return false;
}

bool local_consumer_is_bound(const consumer_t *consumer)
{
    return consumer->cursor != NULL;
}

const consumer_ops_t local_consumer_ops = {
    .window_ms = LOCAL_WINDOW_MS,
    .deliver = dispatch_send_local,
    .recall = prefetch_take_back,
    .report = local_consumer_report,
    .pull = pull_from_queue,
    .reply = reply_now,
    .is_bound = local_consumer_is_bound,
    .unbind = prefetch_recall,
};
