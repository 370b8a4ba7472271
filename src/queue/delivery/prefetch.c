#include "queue/delivery/prefetch.h"

#include "queue/delivery/dispatch.h"
#include "queue/delivery/individual_ack.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/network_consumer.h"
#include "queue/delivery/selector_cursor.h"

enum {
    WINDOW_LEAST = 32,
    WINDOW_MOST = 16384,
    WINDOW_BYTES = 2 << 20,
    PROOF_COUNT = 256, /* A competing consumer takes this many one at a time before its pace counts. */
    WATCH_MS = 5,
    WATCH_MOST_MS = 50,
    POLLS_PER_MS = 200,
    WATCH_QUIET_MS = 250,
    STALL_MS = 50,    /* Recall after this long if it has stopped receiving and another consumer waits. */
    SLOWED_MS = 250,  /* Recall after this long if it still receives, but far more slowly than before. */
    TIMEOUT_MS = 500, /* Allow this long if it says that it is waiting, as the messages are probably on their way. */
    QUIET_MS = 1000,
    RANGE_COST = 96,
};

void prefetch_note_delivered(consumer_t *consumer, uint64_t delivered)
{
    engine_t *engine = consumer->engine;
    for (delivered = MIN(delivered, consumer_sent(consumer)); consumer->delivered < delivered;) {
        delivery_range_t range = delivery_ranges_pop(engine, &consumer->prefetched, delivered - consumer->delivered);
        if (consumer->mode == CONSUME_INDIVIDUAL)
            range.numbering = consumer->delivered - range.position;
        consumer->delivered += range.count;
        consumer->pace.progress_ms = engine->now_ms;
        consumer->pace.stall_count = 0;
        consumer->pull.no_recall_until_ms = 0;
        group_note_seen(engine, &range);
        if (consumer->ops->is_remote)
            consumer->settled = consumer->delivered;
        else
            delivery_ranges_push(engine, &consumer->unacked, range);
    }
}

void prefetch_poll_acks(consumer_t *consumer)
{
    delivery_log_t *delivery_log = consumer->delivery_log;
    if (!delivery_log)
        return;
    if (consumer->mode == CONSUME_INDIVIDUAL) {
        uint64_t written = individual_acks(consumer)->written;
        prefetch_note_delivered(consumer, delivery_log_delivered(delivery_log->turn));
        individual_read_acks(consumer, written);
        return;
    }
    uint64_t acknowledged = consumer->mode == CONSUME_AUTO ? delivery_log->acknowledged : 0;
    prefetch_note_delivered(consumer, delivery_log_delivered(delivery_log->turn));
    for (acknowledged = MIN(acknowledged, consumer->delivered); consumer->settled < acknowledged;) {
        delivery_range_t range =
            delivery_ranges_pop(consumer->engine, &consumer->unacked, acknowledged - consumer->settled);
        consumer->settled += range.count;
        consumer_note_settling(consumer, &range);
        delivery_range_settle(consumer->engine, &range);
    }
}

void prefetch_flush_acks(consumer_t *consumer)
{
    prefetch_poll_acks(consumer);
    individual_apply(consumer);
}

void prefetch_flush_queue_acks(queue_t *queue)
{
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        prefetch_flush_acks(consumer);
}

static void push(consumer_t *consumer, const delivery_range_t *range)
{
    engine_t *engine = consumer->engine;
    if (consumer->prefetched.count == 0)
        consumer->pace.progress_ms = engine->now_ms;
    consumer->pace.supplied_ms = engine->now_ms;
    delivery_ranges_push(engine, &consumer->prefetched, *range);
}

void prefetch_add(consumer_t *consumer, const delivery_range_t *range)
{
    delivery_range_hold(consumer->engine, range);
    log_ring_note_sent(consumer, range);
    push(consumer, range);
}

void prefetch_send_added(consumer_t *consumer, uint16_t delivery_count, const batch_t *batch)
{
    buffer_t *out = client_outbox(consumer->connection->client);
    command_pack(out, VERB_DELIVER, 0, 5);
    pack_uint(out, consumer->number);
    pack_uint(out, consumer->epoch);
    pack_uint(out, consumer_sent(consumer) - batch->count);
    pack_uint(out, delivery_count);
    batch_pack(out, batch);
    if (consumer->mode == CONSUME_PULLED)
        prefetch_note_delivered(consumer, consumer_sent(consumer));
    prefetch_watch(consumer);
}

void prefetch_send(consumer_t *consumer, const delivery_range_t *range, const batch_t *batch)
{
    prefetch_add(consumer, range);
    prefetch_send_added(consumer, range->delivery_count, batch);
}

delivery_range_t prefetch_pop(consumer_t *consumer)
{
    return delivery_ranges_pop(consumer->engine, &consumer->prefetched, UINT64_MAX);
}

void prefetch_recall(consumer_t *consumer)
{
    prefetch_flush_acks(consumer);
    consumer->ops->recall(consumer);
}

void prefetch_take_back(consumer_t *consumer)
{
    if (consumer->is_network && consumer->prefetched.count > 0)
        network_consumer_recall(consumer);
    else
        prefetch_take_back_now(consumer);
}

void prefetch_take_back_now(consumer_t *consumer)
{
    if (consumer->prefetched.count > 0 && consumer->delivery_log) {
        prefetch_note_delivered(consumer, log_ring_fence(consumer));
        log_ring_note_recalled(consumer);
    }
    while (consumer->prefetched.count > 0) {
        delivery_range_t range = delivery_ranges_pop(consumer->engine, &consumer->prefetched, UINT64_MAX);
        delivery_range_give_back(consumer->engine, &range);
    }
    consumer->pace.window /= 2;
    consumer->engine->delivery->hooks->consumer_recalled(consumer);
    dispatch_ready(consumer);
}

void prefetch_recall_and_pause(consumer_t *consumer)
{
    /* Ask for the flow request before recalling, since the client checks for it when it finds its messages gone. */
    consumer->is_asleep = true;
    consumer->pace.window = 0;
    if (consumer->delivery_log)
        consumer->delivery_log->flow_request_at = 0;
    prefetch_recall(consumer);
}

void prefetch_recall_competitors(consumer_t *consumer)
{
    LIST_EACH (consumer_t, competitor, &consumer->queue->delivery->consumers, queue_link) {
        if (competitor->prefetched.count == 0 || !cursor_is_contested(competitor->cursor) ||
            !cursors_are_rivals(competitor->cursor, consumer->cursor))
            continue;
        competitor->pace =
            (pace_t){.measured_delivered = competitor->delivered, .measured_ms = competitor->engine->now_ms};
        prefetch_recall(competitor);
    }
}

bool prefetch_is_waiting(const consumer_t *consumer)
{
    if (consumer->is_asleep)
        return false;
    return list_is_linked(&consumer->pulling_link) ||
           (consumer->delivery_log ? consumer->delivery_log->waiting != 0 : consumer->said_waiting);
}

static bool is_starved(const consumer_t *consumer)
{
    return consumer->prefetched.count == 0 && prefetch_is_waiting(consumer);
}

uint32_t prefetch_credit(consumer_t *consumer)
{
    const client_t *client = consumer->connection->client;
    if (consumer->is_asleep || consumer->is_recalling || consumer->engine->is_stopping || client->is_congested)
        return 0;
    if (!log_ring_has_space(consumer)) {
        prefetch_watch(consumer);
        return 0;
    }
    uint32_t window = consumer->pace.window;
    if (consumer->mode == CONSUME_PULLED || (window < WINDOW_LEAST && cursor_is_contested(consumer->cursor)))
        return is_starved(consumer);
    if (consumer->prefetched.bytes >= MIN(WINDOW_BYTES, consumer->engine->config.max_memory / 32))
        return 0;
    return (uint32_t)less_or_zero(MAX(window, WINDOW_LEAST), consumer->prefetched.count);
}

bool prefetch_ask_for_flow_request(consumer_t *consumer)
{
    if (!consumer->delivery_log || consumer->is_asleep)
        return true;
    uint64_t flow_request_at = consumer->delivered + (consumer->prefetched.count + 1) / 2;
    consumer->delivery_log->flow_request_at = flow_request_at;
    if (consumer->prefetched.count == 0)
        return !consumer->delivery_log->waiting;
    return delivery_log_delivered(consumer->delivery_log->turn) < flow_request_at;
}

static void measure_pace(consumer_t *consumer)
{
    pace_t *pace = &consumer->pace;
    uint64_t count = consumer->delivered - pace->measured_delivered;
    bool is_unproven = pace->window < WINDOW_LEAST && consumer->cursor && cursor_is_contested(consumer->cursor);
    if (count < (is_unproven ? PROOF_COUNT : MAX(pace->window, WINDOW_LEAST) / 2))
        return;
    uint64_t work_ms = (uint64_t)(consumer->is_network ? NETWORK_WINDOW_MS : consumer->ops->window_ms);
    uint64_t fitting = count * work_ms / (uint64_t)MAX(consumer->engine->now_ms - pace->measured_ms, 1);
    pace->window =
        (uint32_t)MIN(MIN(MAX(fitting, pace->window / 4), 4ULL * MAX(pace->window, WINDOW_LEAST)), WINDOW_MOST);
    pace->measured_delivered = consumer->delivered;
    pace->measured_ms = consumer->engine->now_ms;
}

void prefetch_resume(consumer_t *consumer)
{
    consumer->is_asleep = false;
    prefetch_poll_acks(consumer);
    measure_pace(consumer);
    consumer->ops->report(consumer);
    dispatch_ready(consumer);
}

zjms_err_t handle_flow_request(client_t *client, command_t *command)
{
    consumer_t *consumer = consumer_find(client->connection, scan_uint(&command->fields));
    if (consumer && !consumer->is_restored)
        prefetch_resume(consumer);
    return command->fields.failed ? error_malformed() : ZJMS_OK;
}

static bool has_starved_competitor(const consumer_t *consumer)
{
    LIST_EACH (consumer_t, competitor, &consumer->queue->delivery->consumers, queue_link)
        if (is_starved(competitor) && cursors_are_rivals(competitor->cursor, consumer->cursor))
            return true;
    return false;
}

static bool is_stalled(consumer_t *consumer)
{
    const pace_t *pace = &consumer->pace;
    int64_t now_ms = consumer->engine->now_ms;
    if (consumer->prefetched.count == 0 || !consumer->cursor || consumer->is_recalling ||
        !cursor_is_contested(consumer->cursor))
        return false;
    int64_t stalled_ms = now_ms - pace->progress_ms;
    if (prefetch_is_waiting(consumer))
        return stalled_ms >= (int64_t)TIMEOUT_MS << pace->stall_count && has_starved_competitor(consumer);
    return stalled_ms >= TIMEOUT_MS ||
           ((stalled_ms >= STALL_MS || now_ms - pace->supplied_ms >= SLOWED_MS) && has_starved_competitor(consumer));
}

static bool holds_too_much(const consumer_t *consumer)
{
    const engine_t *engine = consumer->engine;
    return consumer_is_bound(consumer) && consumer->unacked.list.count > engine->delivery->range_count / 64 &&
           engine->delivery->range_count * RANGE_COST > MAX(engine->config.max_memory, MIB) / 4;
}

/* Poll one consumer. Returns whether it must be polled again. */
static bool look_at(consumer_t *consumer)
{
    uint64_t delivered = consumer->delivered;
    prefetch_poll_acks(consumer);
    individual_review(consumer);
    if (holds_too_much(consumer))
        consumer_end(consumer, error_set(ZJMS_ERESOURCE, "the consumer holds too many unacknowledged messages for "
                                                         "the dispatcher's max_memory; acknowledge or commit sooner"));
    if (is_stalled(consumer)) {
        consumer->pace.stall_count = (uint8_t)MIN(consumer->pace.stall_count + 1, 8);
        prefetch_recall_and_pause(consumer);
    }
    /* An expired message must leave even if its consumer never asks for it. A proxy does this for a remote one. */
    if (!consumer->ops->is_remote && consumer->prefetched.count > 0 &&
        delivery_ranges_at(&consumer->prefetched, 0)->expires_ms <= consumer->engine->now_ms)
        prefetch_recall(consumer);
    bool must_report_again = consumer->ops->report(consumer);
    bool is_ring_full = !log_ring_has_space(consumer);
    if (consumer->delivered != delivered || consumer->prefetched.count == 0)
        dispatch_ready(consumer);
    return consumer->prefetched.count > 0 || is_ring_full || must_report_again ||
           ((consumer->mode == CONSUME_AUTO || consumer->mode == CONSUME_INDIVIDUAL) && consumer->unacked.count > 0);
}

/* Thousands of consumers are polled less often, or that would take most of the dispatcher's time. */
static int64_t watch_interval_ms(const delivery_state_t *delivery)
{
    return MIN(MAX(delivery->watched_count / POLLS_PER_MS, WATCH_MS), WATCH_MOST_MS);
}

static void look_at_all(engine_timer_t *timer)
{
    engine_t *engine = CONTAINER_OF(timer, delivery_state_t, watch_timer)->engine;
    bool is_quiet = true;
    uint32_t count = 0;
    LIST_EACH (consumer_t, consumer, &engine->delivery->watched_consumers, watch_link) {
        if (!look_at(consumer)) {
            list_remove(&consumer->watch_link);
            consumer_release_if_done(consumer);
        } else if (engine->now_ms - consumer->pace.progress_ms < QUIET_MS || consumer->acks.count > 0) {
            is_quiet = false;
        }
        count++;
    }
    engine->delivery->watched_count = count;
    int64_t interval_ms = is_quiet ? WATCH_QUIET_MS : watch_interval_ms(engine->delivery);
    if (!list_is_empty(&engine->delivery->watched_consumers))
        timer_set_by(&engine->timers, timer, engine->now_ms + interval_ms, look_at_all);
}

void prefetch_watch(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    if (!list_is_linked(&consumer->watch_link))
        list_append(&engine->delivery->watched_consumers, &consumer->watch_link);
    timer_set_by(&engine->timers, &engine->delivery->watch_timer, engine->now_ms + watch_interval_ms(engine->delivery),
                 look_at_all);
}

void prefetch_add_positions(queue_t *queue, ranges_t *unscanned)
{
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link) {
        prefetch_poll_acks(consumer);
        for (uint32_t i = 0; i < consumer->prefetched.list.count; i++) {
            const delivery_range_t *range = delivery_ranges_at(&consumer->prefetched, i);
            ranges_add(unscanned, range->position, delivery_range_end(range));
        }
    }
}
