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
list_init(&self->transfers);
list_init(&self->inheritances);
return self;
}

void queue_cluster_destroy(queue_t *queue)
{
forwarder_destroy(queue);
debt_destroy(queue);
loans_destroy(queue, false);
transfers_destroy(queue, false);
inheritances_destroy(queue, false);
canvass_destroy(&queue->cluster->succession);
deque_free(&queue->cluster->sources);
free(queue->cluster);
}

void queue_cluster_delete(queue_t *queue)
{
loans_destroy(queue, true);
transfers_destroy(queue, true);
inheritances_destroy(queue, true);
}

void consumer_cluster_destroy(consumer_t *consumer)
{
borrowing_forget(consumer);
deque_free(&consumer->cluster->charges);
free(consumer->cluster);
}

void consumer_cluster_note_joined(consumer_t *consumer)
{
consumer->queue->cluster->has_custody_news |= !list_is_empty(&consumer->queue->cluster->inheritances);
}

void consumer_cluster_note_unbound(consumer_t *consumer)
{
deque_free(&consumer->cluster->charges);
}
