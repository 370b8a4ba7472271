#include "queue/delivery/settle.h"

#include "queue/delivery/individual_ack.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/prefetch.h"

scan_t taken_scan(scan_t *fields)
{
    scan_t taken = *fields;
    for (uint32_t count = scan_array(fields); count > 0; count--) {
        uint32_t unknown_fields = scan_fields(fields, 2);
        scan_uint(fields);
        scan_uint(fields);
        scan_skip(fields, unknown_fields);
    }
    return taken;
}

int64_t delay_scan(scan_t *fields)
{
    int64_t delay_ms = scan_nil(fields) ? DELAY_OF_QUEUE : scan_int(fields);
    return MAX(delay_ms, -INT64_MAX);
}

consumer_t *taken_next(connection_t *connection, scan_t *taken, uint64_t *number_p)
{
    uint32_t more_fields = scan_fields(taken, 2);
    consumer_t *consumer = consumer_find(connection, scan_uint(taken));
    *number_p = scan_uint(taken);
    scan_t more = scan_of(scan_skip(taken, more_fields));
    slice_t delivery_log = more_fields > 0 ? scan_str(&more) : (slice_t){0};
    if (!consumer || (consumer->is_restored && !consumer->is_resumed) ||
        (delivery_log.data && !slice_equals(delivery_log, slice_of(consumer->delivery_log_name))))
        return NULL;
    prefetch_harvest(consumer);
    return consumer;
}

static void collect(consumer_t *consumer, uint64_t below, bool is_returned, spans_t *spans)
{
    if (consumer->mode == CONSUME_INDIVIDUAL) {
        individual_apply(consumer);
        individual_collect(consumer, (range_t){0, below}, is_returned, spans);
        return;
    }
    uint64_t count = less_or_zero(MIN(below, consumer->delivered), consumer->settled);
    spans_move(consumer->engine, &consumer->taken, spans, count);
    consumer->settled += count;
}

bool taken_collect(connection_t *connection, scan_t taken, spans_t *spans)
{
    bool is_whole = true;
    for (uint32_t count = scan_array(&taken); count > 0; count--) {
        uint64_t below;
        consumer_t *consumer = taken_next(connection, &taken, &below);
        is_whole = is_whole && (consumer ? below <= consumer->delivered : below == 0);
        if (!consumer)
            continue;
        collect(consumer, below, false, spans);
        /* From here on a successor would settle them too, so a resent acknowledgement is harmless. */
        if (consumer->delivery_log && (consumer->mode == CONSUME_AUTO || consumer->mode == CONSUME_CLIENT)) {
            delivery_log_acknowledge(consumer->delivery_log, consumer->settled);
            ring_note_settled(consumer);
        }
        consumer_release_if_done(consumer);
    }
    return is_whole;
}

void spans_settle(engine_t *engine, spans_t *spans)
{
    for (uint32_t i = 0; i < spans->list.count; i++)
        span_settle(engine, spans_at(spans, i));
    spans_free(engine, spans);
}

void spans_retry(engine_t *engine, spans_t *spans, int64_t delay_ms)
{
    for (uint32_t i = 0; i < spans->list.count; i++)
        span_retry(engine, spans_at(spans, i), delay_ms);
    spans_free(engine, spans);
}

void consumer_return_taken(consumer_t *consumer, uint64_t below, int64_t delay_ms)
{
    spans_t spans = {0};
    ring_note_returned(consumer);
    collect(consumer, below, true, &spans);
    spans_retry(consumer->engine, &spans, delay_ms);
}

void taken_retry(connection_t *connection, scan_t taken, int64_t delay_ms)
{
    for (uint32_t count = scan_array(&taken); count > 0; count--) {
        uint64_t below;
        consumer_t *consumer = taken_next(connection, &taken, &below);
        if (!consumer)
            continue;
        /* A ledger can only say that all from some number on came back. */
        if (consumer->mode == CONSUME_AUTO || consumer->mode == CONSUME_CLIENT)
            below = UINT64_MAX;
        /* The retry goes first, so that a lender has it back before it lends again. */
        consumer_return_taken(consumer, below, delay_ms);
        prefetch_recall(consumer);
        ring_note_settled(consumer);
        consumer_release_if_done(consumer);
    }
}

zjms_err_t handle_acknowledge(client_t *client, command_t *command)
{
    scan_t taken = taken_scan(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    spans_t spans = {0};
    bool is_whole = taken_collect(client->connection, taken, &spans);
    spans_settle(client->engine, &spans);
    connection_note_change(client->connection);
    if (!is_whole)
        return error_set(ZJMS_EINDOUBT, "the dispatcher no longer holds some of these messages for this consumer, "
                                        "so they may be delivered again");
    return confirm_when_synced(client, command);
}

zjms_err_t handle_recover(client_t *client, command_t *command)
{
    scan_t taken = taken_scan(&command->fields);
    int64_t delay_ms = delay_scan(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    taken_retry(client->connection, taken, delay_ms);
    reply_now(client->engine, asker_of(client, command), 0);
    return ZJMS_OK;
}
