#include "queue/hooks.h"

#include "queue/binding/consume.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/consumer_probe.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/group_handover.h"
#include "queue/cluster/proxy_consumer.h"
#include "queue/cluster/queue_kinds.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_import.h"
#include "queue/delivery/group_affinity.h"
#include "queue/delivery/job.h"
#include "queue/delivery/local_queue.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/replacement.h"
#include "queue/ingest/commit_log.h"
#include "queue/ingest/credit.h"
#include "queue/ingest/fanout.h"
#include "queue/ingest/staging.h"
#include "queue/ingest/state.h"
#include "queue/ingest/transaction.h"
#include "queue/values/snapshot.h"

static const queue_ops_t *on_queue_new(queue_t *queue)
{
    queue->delivery = queue_delivery_new();
    queue->ingest = queue_ingest_new();
    queue->cluster = queue_cluster_new();
    return queue->role == ROLE_PROXY ? &proxy_queue_ops : &local_queue_ops;
}

static void on_queue_delete(queue_t *queue)
{
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        consumer_end(consumer, error_set(ZJMS_EDESTINATION, "%s was deleted", queue->name));
    queue_cluster_delete(queue);
    redeliveries_destroy(queue, true);
    affinities_destroy(queue, true);
}

static void on_queue_destroy(queue_t *queue)
{
    jobs_abandon(queue);
    queue_cluster_destroy(queue);
    grants_forget_queue(queue);
    free(queue->ingest);
    if (queue->subscription)
        subscription_destroy(queue->subscription);
    redeliveries_destroy(queue, false);
    affinities_destroy(queue, false);
    groups_destroy(queue);
    replacement_destroy(queue);
    queue_delivery_destroy(queue->delivery);
}

static void pack_queue_parts(buffer_t *out, const queue_t *queue)
{
    forward_pack_target(out, queue);
    pack_text(out, queue->successor);
    subscription_pack(out, queue->subscription);
    remote_ack_pack(out, queue);
    forward_pack(out, queue);
}

static void restore_queue_parts(queue_t *queue, scan_t *scan)
{
    forward_restore_target(queue, scan);
    queue_restore_successor(queue, scan);
    subscription_restore(queue, scan);
    remote_ack_restore(queue, scan);
    forward_restore(queue, scan);
}

const backlog_hooks_t backlog_hooks = {
    .queue_new = on_queue_new,
    .queue_delete = on_queue_delete,
    .queue_destroy = on_queue_destroy,
    .queue_pack = pack_queue_parts,
    .queue_restore = restore_queue_parts,
    .came_due = jobs_note_due,
    .describe_subscription = subscription_describe,
    .subscription_queue_name = subscription_queue_name,
    .open_outbox = outbox_open,
    .reclaim_outbox = outbox_reclaim,
};

static void on_connection_new(connection_t *connection)
{
    connection->ingest = connection_ingest_new();
}

static void on_connection_destroy(connection_t *connection)
{
    transactions_destroy(connection);
    commit_log_close(connection);
    connection_ingest_destroy(connection->ingest);
}

static void on_consumer_new(consumer_t *consumer)
{
    consumer->binding = consumer_binding_new(consumer);
    consumer->cluster = NEW(consumer_cluster_t);
}

static void on_consumer_destroy(consumer_t *consumer)
{
    consumer_cluster_destroy(consumer);
    consumer_binding_destroy(consumer);
}

static void on_consumer_unbound(consumer_t *consumer, queue_t *queue)
{
    consumer_cluster_note_unbound(consumer);
    consumer_binding_note_unbound(consumer, queue);
}

static bool before_delivery(queue_t *queue)
{
    group_handover_work(queue);
    unacked_imports_tell_consumers(queue);
    return !group_handover_awaits_pause(queue);
}

static bool queue_awaits_messages(const queue_t *queue)
{
    return fanouts_are_awaited(queue) || staging_areas_are_awaited(queue);
}

const delivery_hooks_t delivery_hooks = {
    .connection_new = on_connection_new,
    .connection_destroy = on_connection_destroy,
    .consumer_new = on_consumer_new,
    .consumer_destroy = on_consumer_destroy,
    .connection_detached = transactions_abandon,
    .consumer_joined = consumer_cluster_note_joined,
    .consumer_unbound = on_consumer_unbound,
    .consumer_ending = consumer_binding_note_ending,
    .consumer_recalled = proxy_note_recalled,
    .consumer_is_paused = unacked_import_is_awaited_by,
    .consumer_presence = consumer_probe,
    .before_delivery = before_delivery,
    .queue_awaits_messages = queue_awaits_messages,
};

static void on_subscription_created(const queue_t *queue)
{
    staging_areas_note_subscription(queue);
    snapshot_seed(queue->subscription);
}

const binding_hooks_t binding_hooks = {
    .remote_consumer_ops = &remote_consumer_ops,
    .bind_remote = proxy_start,
    .remote_cancelled = remote_delivery_take_back,
    .subscription_created = on_subscription_created,
};
