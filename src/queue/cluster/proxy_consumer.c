#include "queue/cluster/proxy_consumer.h"

#include "queue/binding/consume.h"
#include "queue/binding/state.h"
#include "queue/binding/subscribe.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_import.h"
#include "queue/delivery/local_consumer.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"
#include "queue/hosts/relay.h"

/* How long to leave the directories to agree, after a host says that it is not the owner. */
enum { DISAGREEMENT_MS = 20 };

static const consumer_ops_t proxy_consumer_ops;
static void borrowing_pull(consumer_t *consumer);

static consumer_t *scan_borrower(const host_t *lender, scan_t *scan)
{
    return map_find_number(lender->cluster.borrowers, scan_uint(scan));
}

static void refuse(consumer_t *consumer, zjms_err_t err)
{
    engine_t *engine = consumer->engine;
    if (err == ZJMS_EUNREACHABLE && !subscribe_is_overdue(consumer)) {
        consumer_rebind(consumer, engine->now_ms + DISAGREEMENT_MS);
    } else if (consumer->binding->opener.request != 0) {
        consumer_refuse_opener(consumer, err);
    } else {
        consumer_end(consumer, err);
    }
}

static void opened(host_t *lender, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
consumer_t *consumer = map_find_number(lender->cluster.borrowers, ARGS_AS(uint64_t, args));
    if (consumer && err != ZJMS_OK)
        refuse(consumer, err);
    else if (consumer)
        consumer_answer_opener(consumer, 0);
}

void borrowing_start(consumer_t *consumer, host_t *lender)
{
    borrowing_t *self = &consumer->cluster->borrowing;
    *self = (borrowing_t){.lender = lender, .number = engine_serial(consumer->engine), .base = consumer->delivered};
    consumer_set_ops(consumer, &proxy_consumer_ops);
zhashx_insert(lender->cluster.borrowers, &self->number, consumer);
    if (consumer->binding->wants.key.name)
        host_act_as(lender, consumer->binding->wants.key.client_id);
    buffer_t *out = host_call(lender, VERB_CONSUME, 5, opened, ARGS(uint64_t, self->number));
    pack_uint(out, self->number);
    pack_uint(out, consumer->mode == CONSUME_PULLED ? CONSUME_PULLED : CONSUME_CLIENT);
    definition_pack(out, &consumer->binding->wants);
    out = host_send(lender, HOST_IDENTIFY, 3);
    pack_uint(out, self->number);
    pack_uid(out, consumer->id.connection);
    pack_uint(out, consumer->id.number);
    for (uint32_t i = 0; i < consumer->taken.list.count; i++)
        debt_tell_holding(lender, self->number, spans_at(&consumer->taken, i));
    borrowing_report(consumer);
}

void borrowing_forget(consumer_t *consumer)
{
    borrowing_t *self = &consumer->cluster->borrowing;
    if (!self->lender) return;
zhashx_delete(self->lender->cluster.borrowers, &self->number);
consumer_set_ops(consumer, &local_consumer_ops);
    /* It was put to sleep only for this lender's sake, and its client will not ask again. */
    if (self->is_choked)
        consumer_set_asleep(consumer, false);
    *self = (borrowing_t){0};
}

static void borrowing_unbind(consumer_t *consumer)
{
borrowing_t *self = &consumer->cluster->borrowing;
prefetch_recall(consumer);
if ( self->lender->client)
        pack_uint(host_send(self->lender, VERB_CANCEL, 1), self->number);
    borrowing_forget(consumer);
}

static void send_report(consumer_t *consumer)
{
    borrowing_t *self = &consumer->cluster->borrowing;
    self->reported_delivered = consumer->delivered - self->base;
    self->reported_waiting = prefetch_is_waiting(consumer);
    buffer_t *out = host_send(self->lender, HOST_REPORT, 4);
    pack_uint(out, self->number);
    pack_uint(out, self->epoch);
    pack_uint(out, self->reported_delivered);
    pack_bool(out, self->reported_waiting);
}

/* A ledger must have room, and can only name a queue that the store knows. No loan may pass an earlier message. */
static bool can_take_loan(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    return ring_has_room(consumer) && engine_is_synced(engine, consumer->cluster->borrowing.lender->cluster.newest_debt_write_batch) &&
           !engine->is_stopping && !consumer->connection->client->is_congested && !inheritance_is_awaited_by(consumer);
}

void borrowing_report(consumer_t *consumer)
{
    borrowing_t *self = &consumer->cluster->borrowing;
    if (!self->lender || !self->lender->client)
        return;
    if (self->is_choked && can_take_loan(consumer)) {
        self->is_choked = false;
        consumer_set_asleep(consumer, false);
        if (consumer->pull.asker.request != 0)
            borrowing_pull(consumer);
    }
    if (self->is_choked)
        prefetch_watch(consumer);
    bool is_idle = consumer->prefetched.count == 0 && prefetch_is_waiting(consumer);
    for (int tries = 0; !is_idle && tries < 2 && !prefetch_ask_for_flow_request(consumer); tries++)
        prefetch_harvest(consumer);
    if (self->reported_delivered != consumer->delivered - self->base ||
        self->reported_waiting != prefetch_is_waiting(consumer))
        send_report(consumer);
}

void borrowing_note_recalled(consumer_t *consumer)
{
    borrowing_t *self = &consumer->cluster->borrowing;
    /* It may have given back what it had from a former owner. */
    consumer->cluster->has_its_charges = false;
    if (!self->lender || !self->lender->client)
        return;
    self->epoch++;
    send_report(consumer);
    borrowing_report(consumer);
}

typedef struct {
uint64_t number;
uint64_t request;
uint16_t epoch;
} pull_args_t;

static void pulled(host_t *lender, slice_t args, zjms_err_t err, scan_t *results)
{
    pull_args_t pull = ARGS_AS(pull_args_t, args);
consumer_t *consumer = map_find_number(lender->cluster.borrowers, pull.number);
    if (!consumer || consumer->pull.asker.request != pull.request || consumer->cluster->borrowing.is_choked)
        return;
    /* What it found would have answered the pull already, unless it was of an old epoch or is handed over by now. */
    if (err == ZJMS_OK && scan_bool(results) && consumer->cluster->borrowing.epoch != pull.epoch)
        borrowing_pull(consumer);
    else
        pull_answer(consumer, false);
}

static void borrowing_pull(consumer_t *consumer)
{
    const borrowing_t *self = &consumer->cluster->borrowing;
    int64_t deadline_ms = consumer->pull.deadline_ms;
    buffer_t *out = host_call(self->lender, VERB_PULL, 2, pulled, ARGS(pull_args_t, self->number, consumer->pull.asker.request, self->epoch));
    pack_uint(out, self->number);
    pack_int(out, deadline_ms == NEVER ? ZJMS_FOREVER : MAX(deadline_ms - consumer->engine->now_ms, 0));
}

static bool report_and_check(consumer_t *consumer)
{
borrowing_report(consumer);
return consumer->cluster->borrowing.is_choked;
}

static bool has_lender(const consumer_t *consumer)
{
return consumer->cluster->borrowing.lender != NULL;
}

/* It has no `deliver`, since it joins no queue here. Its messages arrive through handle_lend. */
static const consumer_ops_t proxy_consumer_ops = {
.window_ms = LOCAL_WINDOW_MS,
.recall = prefetch_take_back,
.report = report_and_check,
.pull = borrowing_pull,
.reply = reply_now,
.is_bound = has_lender,
.unbind = borrowing_unbind,
};

void borrowing_ask_drained(consumer_t *consumer, asker_t asker)
{
    buffer_t fields = {0};
    prefetch_harvest(consumer);
    borrowing_report(consumer);
    pack_uint(&fields, consumer->cluster->borrowing.number);
    relay_ask(consumer->cluster->borrowing.lender, asker, NULL, VERB_DRAINED, buffer_slice(&fields));
    buffer_free(&fields);
}

zjms_err_t handle_lend(client_t *client, command_t *command)
{
    scan_t *fields = &command->fields;
    consumer_t *consumer = scan_borrower(client->host, fields);
    uint64_t epoch = scan_uint(fields);
    uint64_t number = scan_uint(fields);
    /* Whatever its delivery mode, its fate must outlive this process, since the lender's copy does. */
    span_t span = {.persistent = true, .position = scan_uint_up_to(fields, level_start(LEVEL_DELAYED) - 1)};
    span.delivery_count = (uint16_t)scan_uint_up_to(fields, MARK_MAX);
    batch_t batch;
    if (!batch_scan(fields, &batch))
        return error_malformed();
    if (!consumer || consumer->cluster->borrowing.epoch != epoch)
        return ZJMS_OK;
    prefetch_harvest(consumer);
    queue_t *queue = debt_open(client->host, number);
    if (!can_take_loan(consumer)) {
        consumer->cluster->borrowing.is_choked = true;
        consumer_set_asleep(consumer, true);
        prefetch_recall(consumer);
        return ZJMS_OK;
    }
    batch_shift_clock(&batch, client->host->clock.offset_ms);
    span.queue = queue->number;
    span.count = batch.count;
    span.expires_ms = batch.expires_ms;
    prefetch_send(consumer, &span, &batch);
    pull_answer(consumer, true);
    borrowing_report(consumer);
    return ZJMS_OK;
}

zjms_err_t handle_recall(client_t *client, command_t *command)
{
    consumer_t *consumer = scan_borrower(client->host, &command->fields);
    if (!consumer || consumer->cluster->borrowing.epoch != scan_uint(&command->fields))
        return ZJMS_OK;
    prefetch_harvest(consumer);
    /* With nothing stale to wake it, a waiting client would never ask again. */
    if (consumer->prefetched.count > 0)
        prefetch_confiscate(consumer);
    else
        prefetch_recall(consumer);
    return ZJMS_OK;
}

zjms_err_t handle_ended(client_t *client, command_t *command)
{
    consumer_t *consumer = scan_borrower(client->host, &command->fields);
    zjms_err_t err = reply_scan(&command->fields);
    if (consumer && err != ZJMS_OK)
        refuse(consumer, err);
    return ZJMS_OK;
}
