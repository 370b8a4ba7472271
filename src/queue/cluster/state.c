#include "queue/cluster/state.h"

#include "queue/backlog/queue.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/proxy_consumer.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/cluster/unacked_export.h"
#include "queue/cluster/unacked_import.h"
#include "queue/delivery/consumer.h"
#include "queue/hosts/host_poll.h"

queue_cluster_t *queue_cluster_new(void)
{
    queue_cluster_t *self = NEW(queue_cluster_t);
    list_init(&self->loans);
    list_init(&self->unacked_exports);
    list_init(&self->unacked_imports);
    return self;
}

void queue_cluster_destroy(queue_t *queue)
{
    forwarder_destroy(queue);
    remote_ack_destroy(queue);
    loans_destroy(queue, false);
    unacked_exports_destroy(queue, false);
    unacked_imports_destroy(queue, false);
    host_poll_destroy(&queue->cluster->group_handover);
    deque_free(&queue->cluster->sources);
    free(queue->cluster);
}

void queue_cluster_delete(queue_t *queue)
{
    loans_destroy(queue, true);
    unacked_exports_destroy(queue, true);
    unacked_imports_destroy(queue, true);
}

void consumer_cluster_destroy(consumer_t *consumer)
{
    proxy_forget(consumer);
    deque_free(&consumer->cluster->expected);
    free(consumer->cluster);
}

void consumer_cluster_note_joined(consumer_t *consumer)
{
    consumer->queue->cluster->has_unacked_location_news |= !list_is_empty(&consumer->queue->cluster->unacked_imports);
}

void consumer_cluster_note_unbound(consumer_t *consumer)
{
    deque_free(&consumer->cluster->expected);
}
