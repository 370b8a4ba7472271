/* Counts what waits to be forwarded to one other host. */
#include "queue/engine.h"

#include "queue/backlog/queue.h"
#include "queue/cluster/forward_link.h"
#include "queue/cluster/state.h"
#include "queue/hosts/host.h"

/* A queue follows its earlier messages to its partner, and only one that has none goes by the directory. */
static bool forwards_to(const queue_t *queue, uid128_t host)
{
    if (!uid_is_none(queue->cluster->partner))
        return uid_equals(queue->cluster->partner, host);
    const host_t *owner = host_owning(queue->engine, forward_link_name(queue));
    return owner && uid_equals(owner->id, host);
}

host_backlog_t engine_backlog_for(engine_t *self, uid128_t host)
{
    host_backlog_t backlog = {0};
    LIST_EACH (queue_t, queue, &self->backlog->queues, link) {
        if (queue->cluster->forwarder && queue->count > 0 && forwards_to(queue, host)) {
            backlog.messages += queue->count;
            backlog.bytes += queue->bytes;
        }
    }
    return backlog;
}
