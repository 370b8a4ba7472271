#include "queue/engine.h"

#include "queue/admin.h"
#include "queue/affinity.h"
#include "queue/backlog.h"
#include "queue/borrow.h"
#include "queue/browse.h"
#include "queue/debt.h"
#include "queue/dispatch.h"
#include "queue/fanout.h"
#include "queue/forward.h"
#include "queue/gathering.h"
#include "queue/individual.h"
#include "queue/inflow.h"
#include "queue/inheritance.h"
#include "queue/intake.h"
#include "queue/journal.h"
#include "queue/lend.h"
#include "queue/prefetch.h"
#include "queue/pull.h"
#include "queue/replay.h"
#include "queue/rest.h"
#include "queue/room.h"
#include "queue/schedule.h"
#include "queue/settle.h"
#include "queue/succession.h"
#include "queue/trace.h"
#include "queue/transfer.h"
#include "queue/xa.h"

/* A round of work looks at this many messages for selectors before the sockets get their turn. */
enum { EFFORT = 16384 };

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
    [VERB_UNSUBSCRIBE] = {handle_unsubscribe, FROM_BOTH},
    [VERB_CREATE] = {handle_create, FROM_CLIENT},
    [VERB_DELETE] = {handle_delete, FROM_CLIENT},
    [VERB_ADMIN] = {handle_admin, FROM_BOTH | STARTS_JOBS},
    [HOST_CLOCK] = {handle_host_clock, FROM_HOST},
    [HOST_ACTING_AS] = {handle_acting_as, FROM_HOST},
    [HOST_OFFER] = {handle_offer, FROM_HOST},
    [HOST_FORWARD] = {handle_forward, FROM_HOST},
    [HOST_FORGET] = {handle_forget, FROM_HOST},
    [HOST_LEND] = {handle_lend, FROM_HOST},
    [HOST_REPORT] = {handle_report, FROM_HOST},
    [HOST_RECALL] = {handle_recall, FROM_HOST},
    [HOST_REPAY] = {handle_repay, FROM_HOST},
    [HOST_RETURN] = {handle_return, FROM_HOST},
    [HOST_RECONCILE] = {handle_reconcile, FROM_HOST},
    [HOST_HOLDING] = {handle_holding, FROM_HOST},
    [HOST_FEEDING] = {handle_feeding, FROM_HOST},
    [HOST_RESOLVE] = {handle_resolve, FROM_HOST},
    [HOST_INHERITED] = {handle_inherited, FROM_HOST},
    [HOST_CUSTODY] = {handle_custody, FROM_HOST},
    [HOST_IDENTIFY] = {handle_identify, FROM_HOST},
    [HOST_EXISTS] = {handle_exists, FROM_HOST},
    [HOST_GROUPS] = {handle_groups, FROM_HOST},
    [HOST_SUCCEED] = {handle_succeed, FROM_HOST},
    [HOST_TRACE] = {handle_trace, FROM_HOST},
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
    list_t *lists[] = {&self->queues,
                       &self->awake_queues,
                       &self->cache,
                       &self->queues_to_load,
                       &self->idle_groups,
                       &self->consumers,
                       &self->unbound_consumers,
                       &self->watched_consumers,
                       &self->absent_connections,
                       &self->room_requests,
                       &self->subscriptions,
                       &self->roll_calls,
                       &self->gatherings,
                       &self->fanouts.waiting,
                       &self->spools.committed,
                       &self->arrivals,
                       &self->hosts};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    self->queues_by_number = map_by_number();
    self->queues_by_name = map_by_text();
    self->clients = map_by_number();
    self->connections = map_by_text();
    self->audiences = map_by_text();
    self->named_transactions = map_by_text();
    self->branches = map_by_text();
    self->spools.by_number = map_by_number();
    self->tickets = map_by_number();
    self->subscriptions_by_name = map_by_text();
    self->subscriptions_by_key = map_by_text();
    self->owners = must_have(zhashx_new());
    journal_init(self);
    return self;
}

void engine_destroy(engine_t **self_p)
{
    engine_t *self = *self_p;
    if (!self)
        return;
    *self_p = NULL;
    LIST_EACH (queue_t, queue, &self->queues, link)
        affinities_destroy(queue, false);
    for (connection_t *connection; (connection = zhashx_first(self->connections));)
        connection_destroy(connection);
    for (client_t *client; (client = zhashx_first(self->clients));) {
        zhashx_delete(self->clients, &client->serial);
        free(client);
    }
    gatherings_destroy(self);
    xa_destroy_all(self);
    spools_destroy(self);
    fanouts_destroy(self);
    LIST_EACH (queue_t, queue, &self->queues, link)
        queue_destroy(queue);
    LIST_EACH (subscription_t, subscription, &self->subscriptions, link)
        subscription_destroy(subscription);
    subscriptions_forget_audiences(self);
    hosts_destroy(self);
    room_requests_free(self);
    journal_free(self);
    zhashx_t **maps[] = {&self->queues_by_number,
                         &self->queues_by_name,
                         &self->clients,
                         &self->connections,
                         &self->audiences,
                         &self->named_transactions,
                         &self->branches,
                         &self->spools.by_number,
                         &self->owners,
                         &self->tickets,
                         &self->subscriptions_by_name,
                         &self->subscriptions_by_key};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        zhashx_destroy(maps[i]);
    heap_free(&self->alarms.heap);
    buffer_free(&self->unheard);
    free((char *)self->config.host_label);
    free(self->peers);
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
        return inflow_restore(self, value);
    case RECORD_LOAN:
        return loans_restore(self, value);
    case RECORD_REST:
        return rest_restore(self, value);
    case RECORD_TRANSFER:
        return transfer_restore(self, value);
    case RECORD_INHERITANCE:
        return inheritance_restore(self, value);
    case RECORD_AFFINITY:
        return affinities_restore(self, key, value);
    case RECORD_FANOUT:
        return fanout_restore(self, value);
    case RECORD_SPOOL:
        return spool_restore(self, value);
    default:
        return ZJMS_OK;
    }
}

void engine_restore_totals(engine_t *self, const totals_t *totals)
{
    queue_t *queue = queue_find(self, totals->queue);
    self->counter_floor = MAX(self->counter_floor, totals->next_counter);
    self->last_number = MAX(self->last_number, totals->queue);
    if (queue)
        backlog_restore(queue, totals);
    else if (!spool_restore_totals(self, totals) && totals->count > 0)
        engine_warn(
            self, "the store has %" PRIu64 " messages of a queue whose record is lost; run \"zjms-admin store check\"",
            totals->count);
}

static void start_queue(queue_t *queue)
{
    uid128_t host;
    uid128_t connection;
    backlog_open(queue);
    rests_start(queue);
    if (queue->role == ROLE_HOLDER && name_parse_temporary(slice_of(queue->name), &host, &connection))
        ranges_add(&connection_open(queue->engine, connection)->temporary_queues, queue->number, queue->number + 1);
    forwarder_review(queue);
    if (queue_is_serving(queue))
        queue_announce(queue, true);
    if (queue->subscription)
        subscription_note_idle(queue->subscription, true);
}

void engine_start(engine_t *self)
{
    self->is_started = true;
    replay_verify_held(self);
    engine_raise_floor(self);
    journal_hurry(self);
    LIST_EACH (queue_t, queue, &self->queues, link)
        start_queue(queue);
    LIST_EACH (consumer_t, consumer, &self->consumers, link)
        prefetch_watch(consumer);
    schedule_start(self);
}

void engine_stop(engine_t *self)
{
    self->is_stopping = true;
    LIST_EACH (consumer_t, consumer, &self->consumers, link) {
        prefetch_recall(consumer);
        for (uint32_t i = 0; i < consumer->taken.list.count; i++)
            span_note_delivered(self, spans_at(&consumer->taken, i));
    }
    LIST_EACH (queue_t, queue, &self->queues, link)
        dispatch_lower_horizon(queue);
}

bool engine_is_vacated(const engine_t *self)
{
    LIST_EACH (queue_t, queue, &self->queues, link)
        if (queue->count > 0 || queue->uncommitted_bytes > 0 || !debt_is_clear(queue) ||
            !list_is_empty(&queue->transfers) || (queue->forwarder && !list_is_empty(&queue->group_owners)))
            return false;
    return xa_count_undecided(self) == 0 && zhashx_size(self->spools.by_number) == 0 &&
           list_is_empty(&self->fanouts.waiting);
}

void engine_set_time(engine_t *self, int64_t now_ms, int64_t wall_ms)
{
    self->now_ms = MAX(self->now_ms, now_ms);
    self->wall_ms = wall_ms;
}

void engine_work(engine_t *self)
{
    self->effort = EFFORT;
    alarms_ring(&self->alarms, self->now_ms);
    journal_run_sequels(self);
    for (queue_t *queue; self->effort > 0 && (queue = LIST_FRONT(&self->awake_queues, queue_t, awake_link));) {
        list_remove(&queue->awake_link);
        self->effort--;
        dispatch_queue(queue);
    }
    if (!list_is_empty(&self->room_requests))
        room_review(self);
    spools_work(self);
    /* Last, as it leaves the store with all that it can take. */
    fanouts_work(self);
    journal_run_sequels(self);
    /* Pages that were just read get their turn before they can be dropped. */
    if (list_is_empty(&self->awake_queues) || self->cached_bytes > self->config.max_memory * 5 / 8)
        backlog_trim_cache(self);
}

int64_t engine_deadline(const engine_t *self)
{
    if (!list_is_empty(&self->awake_queues) || fanouts_can_work(self) || spools_can_work(self))
        return self->now_ms;
    return MIN(alarms_next(&self->alarms), journal_deadline(self));
}

client_t *engine_connect(engine_t *self, void *peer, int pid)
{
    client_t *client = NEW(client_t);
    *client = (client_t){.engine = self, .serial = engine_serial(self), .peer = peer, .pid = pid};
    zhashx_insert(self->clients, &client->serial, client);
    return client;
}

static void wake_jobs(engine_t *self)
{
    LIST_EACH (queue_t, queue, &self->queues, link)
        if (!list_is_empty(&queue->jobs) || queue->forwarder)
            queue_wake(queue);
}

void engine_disconnect(engine_t *self, client_t *client)
{
    zhashx_delete(self->clients, &client->serial);
    if (client->host)
        host_disconnect(client->host);
    else if (client->connection)
        connection_detach(client->connection);
    if (client->is_congested)
        wake_jobs(self);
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
        return error_set(ZJMS_EPROTOCOL, "this socket has not said hello, or its connection has ended or moved");
    /* Refusing one send would tear its transaction, so they all go. */
    if (client->connection &&
        zhashx_size(client->connection->transactions_by_number) > engine_count_limit(client->engine)) {
        connection_detach(client->connection);
        return error_set(ZJMS_ERESOURCE,
                         "the connection had too many open transactions, and has lost them and its consumers");
    }
    zjms_err_t err = verbs[command->verb].traits & STARTS_JOBS
                         ? engine_check_count(client->engine, client->engine->job_count, "unanswered questions")
                         : ZJMS_OK;
    return err != ZJMS_OK ? err : verbs[command->verb].handle(client, command);
}

void engine_command(engine_t *self, client_t *client, command_t *command)
{
    if (!list_is_empty(&self->arrivals))
        room_note_arrival(self, client->serial, scan_rest(&command->fields).size);
    zjms_err_t err = handle(client, command);
    if (err == ZJMS_OK || (command->verb >= VERB_REPLY && command->verb < HOST_RESOLVE))
        return;
    if (command->request != 0) {
        reply_error(self, asker_of(client, command), err);
    } else if (client->host) {
        engine_warn(self, "host %s sent a bad command: %s", client->host->label, zjms_error_detail());
    } else if (!client->is_congested) {
        client_tell_refused(client, err, (slice_t){0}, 0);
    }
}
