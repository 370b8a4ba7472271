#include "queue/engine.h"

#include "queue/admin/admin.h"
#include "queue/admin/browse.h"
#include "queue/admin/consumed.h"
#include "queue/admin/scatter_gather.h"
#include "queue/admin/state.h"
#include "queue/backlog/backlog.h"
#include "queue/backlog/delivery_limit.h"
#include "queue/backlog/drop_log.h"
#include "queue/backlog/failure_note.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/schedule.h"
#include "queue/backlog/state.h"
#include "queue/binding/consume.h"
#include "queue/binding/coverage.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/consumer_probe.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/forward_trace.h"
#include "queue/cluster/forward_wait.h"
#include "queue/cluster/group_handover.h"
#include "queue/cluster/inbound.h"
#include "queue/cluster/membership.h"
#include "queue/cluster/proxy_consumer.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_export.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/connection.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/group_affinity.h"
#include "queue/delivery/individual_ack.h"
#include "queue/delivery/network_consumer.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/settle.h"
#include "queue/delivery/state.h"
#include "queue/hooks.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"
#include "queue/ingest/credit.h"
#include "queue/ingest/fanout.h"
#include "queue/ingest/flush.h"
#include "queue/ingest/recent_pages.h"
#include "queue/ingest/send.h"
#include "queue/ingest/staging.h"
#include "queue/ingest/state.h"
#include "queue/ingest/transaction.h"
#include "queue/ingest/xa.h"
#include "queue/preload.h"
#include "queue/recovery.h"
#include "queue/values/last_values.h"
#include "queue/values/notice.h"

/* A round of work examines at most this many messages before the sockets get their turn. */
enum { WORK_BUDGET = 16384 };

enum { FROM_CLIENT = 1, FROM_HOST = 2, FROM_BOTH = 3, STARTS_JOBS = 4 };

static const struct {
    handler_fn *handle;
    unsigned traits;
} verbs[] = {
    [VERB_HELLO] = {handle_hello, FROM_CLIENT},
    [VERB_BYE] = {handle_bye, FROM_CLIENT},
    [VERB_SYNC] = {handle_sync, FROM_BOTH},
    [VERB_CREDIT] = {handle_credit, FROM_CLIENT},
    [VERB_SEND] = {handle_send, FROM_CLIENT},
    [VERB_CONSUME] = {handle_consume, FROM_BOTH},
    [VERB_CANCEL] = {handle_cancel, FROM_BOTH},
    [VERB_FLOW] = {handle_flow_request, FROM_CLIENT},
    [VERB_PULL] = {handle_pull, FROM_BOTH},
    [VERB_ACKNOWLEDGE] = {handle_acknowledge, FROM_CLIENT},
    [VERB_RECOVER] = {handle_recover, FROM_CLIENT},
    [VERB_SETTLE] = {handle_settle, FROM_CLIENT},
    [VERB_COMMIT] = {handle_commit, FROM_CLIENT},
    [VERB_ROLLBACK] = {handle_rollback, FROM_CLIENT},
    [VERB_NAME] = {handle_name, FROM_CLIENT},
    [VERB_OUTCOME] = {handle_outcome, FROM_CLIENT},
    [VERB_XA] = {handle_xa, FROM_CLIENT},
    [VERB_BROWSE] = {handle_browse, FROM_BOTH | STARTS_JOBS},
    [VERB_DRAINED] = {handle_drained, FROM_BOTH | STARTS_JOBS},
    [VERB_CONSUMED] = {handle_consumed, FROM_BOTH},
    [VERB_UNSUBSCRIBE] = {handle_unsubscribe, FROM_BOTH},
    [VERB_CREATE] = {handle_create, FROM_CLIENT},
    [VERB_DELETE] = {handle_delete, FROM_CLIENT},
    [VERB_ADMIN] = {handle_admin, FROM_BOTH | STARTS_JOBS},
    [VERB_PING] = {handle_ping, FROM_CLIENT},
    [VERB_REPORT] = {handle_consumer_report, FROM_CLIENT},
    [VERB_LAST_VALUES] = {handle_last_values, FROM_BOTH},
    [VERB_FLUSHED] = {handle_flushed, FROM_CLIENT},
    [HOST_CLOCK] = {handle_host_clock, FROM_HOST},
    [HOST_ACTING_AS] = {handle_acting_as, FROM_HOST},
    [HOST_OFFER] = {handle_offer, FROM_HOST},
    [HOST_FORWARD] = {handle_forward, FROM_HOST},
    [HOST_FORGET] = {handle_forget, FROM_HOST},
    [HOST_LEND] = {handle_remote_delivery, FROM_HOST},
    [HOST_REPORT] = {handle_report, FROM_HOST},
    [HOST_RECALL] = {handle_recall, FROM_HOST},
    [HOST_REPAY] = {handle_remote_ack, FROM_HOST},
    [HOST_RETURN] = {handle_return, FROM_HOST},
    [HOST_RECONCILE] = {handle_reconcile, FROM_HOST},
    [HOST_HOLDING] = {handle_holding, FROM_HOST},
    [HOST_FEEDING] = {handle_feeding, FROM_HOST},
    [HOST_RESOLVE] = {handle_resolve, FROM_HOST},
    [HOST_INHERITED] = {handle_imported, FROM_HOST},
    [HOST_CUSTODY] = {handle_unacked_location, FROM_HOST},
    [HOST_IDENTIFY] = {handle_identify, FROM_HOST},
    [HOST_EXISTS] = {handle_exists, FROM_HOST},
    [HOST_GROUPS] = {handle_groups, FROM_HOST},
    [HOST_SUCCEED] = {handle_group_handover, FROM_HOST},
    [HOST_TRACE] = {handle_trace, FROM_HOST},
    [HOST_SUPERSEDE] = {handle_supersede, FROM_HOST},
    [VERB_REPLY] = {handle_host_reply, FROM_HOST},
    [VERB_ENDED] = {handle_ended, FROM_HOST},
};

engine_t *engine_new(const engine_config_t *config, const engine_driver_t *driver, int64_t now_ms)
{
    engine_t *self = NEW(engine_t);
    self->config = *config;
    self->config.host_label = text_copy(slice_of(config->host_label ? config->host_label : ""));
    self->driver = *driver;
    self->now_ms = now_ms;
    self->work_budget = WORK_BUDGET;
    self->clients = map_by_number();
    self->tickets = map_by_number();
    write_batch_init(self);

    self->backlog = backlog_state_new(self, &backlog_hooks);
    self->delivery = delivery_state_new(self, &delivery_hooks);
    self->hosts = hosts_state_new(self);
    self->binding = binding_state_new(self, &binding_hooks);
    self->values = values_state_new(self);
    self->ingest = ingest_state_new(self);
    self->admin = admin_state_new(self);
    return self;
}

void engine_destroy(engine_t **self_p)
{
    engine_t *self = *self_p;
    if (!self)
        return;
    *self_p = NULL;
    LIST_EACH (queue_t, queue, &self->backlog->queues, link)
        affinities_destroy(queue, false);
    for (connection_t *connection; (connection = zhashx_first(self->delivery->connections));)
        connection_destroy(connection);
    for (client_t *client; (client = zhashx_first(self->clients));) {
        zhashx_delete(self->clients, &client->serial);
        free(client->who);
        free(client);
    }
    scatter_gathers_destroy(self);
    forward_waits_destroy(self);
    xa_destroy_all(self);
    staging_areas_destroy(self);
    fanouts_destroy(self);
    recent_pages_clear(self);
    flushes_destroy(self);
    LIST_EACH (queue_t, queue, &self->backlog->queues, link)
        queue_destroy(queue);
    LIST_EACH (subscription_t, subscription, &self->binding->subscriptions, link)
        subscription_destroy(subscription);
    subscriptions_forget_topic_matches(self);
    LIST_EACH (host_t, host, &self->hosts->members, link)
        inbounds_destroy(host, false);
    hosts_destroy(self);
    credit_requests_free(self);
    write_batch_free(self);
    admin_state_destroy(self->admin);
    ingest_state_destroy(self->ingest);
    values_state_destroy(self->values);
    binding_state_destroy(self->binding);
    hosts_state_destroy(self->hosts);
    delivery_state_destroy(self->delivery);
    backlog_state_destroy(self->backlog);
    zhashx_destroy(&self->clients);
    zhashx_destroy(&self->tickets);
    heap_free(&self->timers.heap);
    buffer_free(&self->discarded_replies);
    free((char *)self->config.host_label);
    free(self);
}

zjms_err_t engine_restore_record(engine_t *self, record_kind_t kind, slice_t key, slice_t value)
{
    switch (kind) {
    case RECORD_ENGINE:
        return engine_restore_own_record(self, value);
    case RECORD_QUEUE:
        return queue_restore(self, value);
    case RECORD_CONNECTION:
        return connection_restore(self, value);
    case RECORD_BRANCH:
        return xa_restore(self, value);
    case RECORD_INFLOW:
        return inbound_restore(self, value);
    case RECORD_LOAN:
        return loans_restore(self, value);
    case RECORD_REST:
        return redelivery_restore(self, value);
    case RECORD_TRANSFER:
        return unacked_export_restore(self, value);
    case RECORD_INHERITANCE:
        return unacked_import_restore(self, value);
    case RECORD_AFFINITY:
        return affinities_restore(self, key, value);
    case RECORD_FAILURE:
        return failure_note_restore(self, value);
    case RECORD_FANOUT:
        return fanout_restore(self, value);
    case RECORD_LAST_VALUE:
        return last_value_restore(self, value);
    case RECORD_SPOOL:
        return staging_restore(self, value);
    default:
        return ZJMS_OK;
    }
}

void engine_restore_totals(engine_t *self, const totals_t *totals)
{
    queue_t *queue = queue_find(self, totals->queue);
    self->position_base = MAX(self->position_base, totals->next_counter);
    engine_note_number(self, totals->queue);
    if (queue)
        backlog_restore(queue, totals);
    else if (!staging_restore_totals(self, totals) && totals->count > 0)
        engine_warn(
            self, "the store has %" PRIu64 " messages of a queue whose record is lost; run \"zjms-admin store check\"",
            totals->count);
}

static void start_queue(queue_t *queue)
{
    uid128_t host;
    uid128_t connection;
    backlog_open(queue);
    redeliveries_start(queue);
    failure_notes_start(queue);
    if (queue->role == ROLE_LOCAL && name_parse_temporary(slice_of(queue->name), &host, &connection))
        connection_add_temporary_queue(connection_open(queue->engine, connection), queue->number);
    forwarder_review(queue);
    if (queue_is_serving(queue))
        queue_announce(queue, true);
    if (queue->subscription)
        subscription_note_idle(queue->subscription, true);
}

void engine_start(engine_t *self)
{
    self->is_started = true;
    recovery_verify_held(self);
    engine_raise_position_base(self);
    write_batch_expedite(self);
    LIST_EACH (queue_t, queue, &self->backlog->queues, link)
        start_queue(queue);
    LIST_EACH (consumer_t, consumer, &self->delivery->consumers, link)
        prefetch_watch(consumer);
    schedule_start(self);
    last_values_review(self);
}

void engine_stop(engine_t *self)
{
    self->is_stopping = true;
    LIST_EACH (consumer_t, consumer, &self->delivery->consumers, link) {
        prefetch_recall(consumer);
        for (uint32_t i = 0; i < consumer->unacked.list.count; i++)
            delivery_range_note_delivered(self, delivery_ranges_at(&consumer->unacked, i));
    }
    LIST_EACH (queue_t, queue, &self->backlog->queues, link) {
        delivery_limit_reset(queue);
        drop_log_flush(queue);
    }
}

bool engine_is_vacated(const engine_t *self)
{
    LIST_EACH (queue_t, queue, &self->backlog->queues, link)
        if (queue->count > 0 || queue->ingest->uncommitted_bytes > 0 || !remote_ack_is_clear(queue) ||
            !list_is_empty(&queue->cluster->unacked_exports) ||
            (queue->cluster->forwarder && !list_is_empty(&queue->delivery->group_owners)))
            return false;
    return xa_count_undecided(self) == 0 && zhashx_size(self->ingest->staging_areas.by_number) == 0 &&
           list_is_empty(&self->ingest->fanouts.waiting) &&
           (self->values->table.count == 0 || !notices_are_needed(self));
}

void engine_set_time(engine_t *self, int64_t now_ms, int64_t wall_ms)
{
    self->now_ms = MAX(self->now_ms, now_ms);
    self->wall_ms = wall_ms;
}

void engine_work(engine_t *self)
{
    self->work_budget = WORK_BUDGET;
    self->delivery->keys_read = 0;
    timers_fire(&self->timers, self->now_ms);
    on_sync_run(self);
    for (unsigned preloaded = 0; self->work_budget > 0 && !list_is_empty(&self->backlog->awake_queues); preloaded--) {
        if (preloaded == 0)
            preloaded = preload_awake_queues(self);
        self->work_budget--;
        dispatch_queue(queue_next_awake(self));
    }
    if (!list_is_empty(&self->ingest->credit_requests))
        credit_review(self);
    staging_areas_work(self);
    /* This comes last, because it fills the write batch to its limit. */
    fanouts_work(self);
    self->work_budget = WORK_BUDGET;
    on_sync_run(self);
    /* Let the queues use the pages that were just read before those can be dropped. */
    if (list_is_empty(&self->backlog->awake_queues) || self->backlog->cached_bytes > self->config.max_memory * 5 / 8)
        backlog_trim_cache(self, ingest_memory(self));
}

int64_t engine_deadline(const engine_t *self)
{
    if (!list_is_empty(&self->backlog->awake_queues) || fanouts_can_work(self) || staging_areas_can_work(self))
        return self->now_ms;
    return MIN(timers_next(&self->timers), write_batch_deadline(self));
}

client_t *engine_connect(engine_t *self, void *peer, int pid)
{
    client_t *client = NEW(client_t);
    *client = (client_t){.engine = self, .serial = engine_serial(self), .peer = peer, .pid = pid};
    zhashx_insert(self->clients, &client->serial, client);
    return client;
}

void engine_set_network(client_t *client)
{
    client->is_network = true;
}

static void wake_jobs(engine_t *self)
{
    LIST_EACH (queue_t, queue, &self->backlog->queues, link)
        if (!list_is_empty(&queue->delivery->jobs) || queue->cluster->forwarder)
            queue_wake(queue);
}

void engine_disconnect(engine_t *self, client_t *client)
{
    zhashx_delete(self->clients, &client->serial);
    flush_forget_client(self, client);
    if (client->host)
        host_disconnect(client->host);
    else if (client->connection)
        connection_detach(client->connection);
    if (client->is_congested)
        wake_jobs(self);
    free(client->who);
    free(client);
}

bool engine_client_is_greeted(const client_t *client)
{
    return client->connection != NULL;
}

void engine_set_congested(engine_t *self, client_t *client, bool congested)
{
    bool is_relieved = client->is_congested && !congested;
    client->is_congested = congested;
    if (!is_relieved || !client->connection)
        return;
    LIST_EACH (consumer_t, consumer, &client->connection->consumers, connection_link)
        dispatch_ready(consumer);
    wake_jobs(self);
}

static zjms_err_t handle(client_t *client, command_t *command)
{
    if (command->verb >= COUNT_OF(verbs) || !(verbs[command->verb].traits & (client->host ? FROM_HOST : FROM_CLIENT)))
        return error_set(ZJMS_EUNSUPPORTED, "this dispatcher does not know verb %" PRIu64, command->verb);
    if (!client->connection && command->verb != VERB_HELLO)
        return error_set(ZJMS_EPROTOCOL,
                         "this socket has not sent HELLO, or its connection has ended or moved to another socket");
    /*
     * Refusing a single send would leave its transaction incomplete, so all the connection's transactions are dropped.
     */
    if (client->connection &&
        zhashx_size(client->connection->ingest->transactions_by_number) > engine_count_limit(client->engine)) {
        connection_detach(client->connection);
        return error_set(
            ZJMS_ERESOURCE,
            "the connection had too many open transactions, so they were rolled back and its consumers were closed");
    }
    zjms_err_t err = verbs[command->verb].traits & STARTS_JOBS
                         ? engine_check_count(client->engine, client->engine->delivery->job_count,
                                              "unfinished browses and admin requests")
                         : ZJMS_OK;
    return err != ZJMS_OK ? err : verbs[command->verb].handle(client, command);
}

void engine_command(engine_t *self, client_t *client, command_t *command)
{
    if (!list_is_empty(&self->ingest->arrivals))
        credit_note_arrival(self, client->serial, scan_rest(&command->fields).size);
    zjms_err_t err = handle(client, command);
    if (err == ZJMS_OK || (command->verb >= VERB_REPLY && command->verb < HOST_RESOLVE))
        return;
    if (command->request != 0) {
        reply_error(self, reply_address_of(client, command), err);
    } else if (client->host) {
        engine_warn(self, "host %s sent a bad command: %s", client->host->label, zjms_error_detail());
    } else if (!client->is_congested) {
        client_tell_refused(client, err, (slice_t){0}, 0);
    }
}
