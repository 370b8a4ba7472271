#include "queue/delivery/settle.h"

#include "queue/delivery/individual_ack.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/prefetch.h"

scan_t unacked_scan(scan_t *fields)
{
    scan_t unacked = *fields;
    for (uint32_t count = scan_array(fields); count > 0; count--) {
        uint32_t unknown_fields = scan_fields(fields, 2);
        scan_uint(fields);
        scan_uint(fields);
        scan_skip(fields, unknown_fields);
    }
    return unacked;
}

int64_t delay_scan(scan_t *fields)
{
    int64_t delay_ms = scan_nil(fields) ? DELAY_OF_QUEUE : scan_int(fields);
    return MAX(delay_ms, -INT64_MAX);
}

consumer_t *unacked_next(connection_t *connection, scan_t *unacked, uint64_t *number_p)
{
    uint32_t more_fields = scan_fields(unacked, 2);
    consumer_t *consumer = consumer_find(connection, scan_uint(unacked));
    *number_p = scan_uint(unacked);
    scan_t more = scan_of(scan_skip(unacked, more_fields));
    slice_t delivery_log = more_fields > 0 ? scan_str(&more) : (slice_t){0};
    if (!consumer || (consumer->is_restored && !consumer->is_resumed) ||
        (delivery_log.data && !slice_equals(delivery_log, slice_of(consumer->delivery_log_name))))
        return NULL;
    prefetch_poll_acks(consumer);
    return consumer;
}

static void collect(consumer_t *consumer, uint64_t below, bool is_returned, delivery_ranges_t *ranges)
{
    if (consumer->mode == CONSUME_INDIVIDUAL) {
        individual_apply(consumer);
        individual_collect(consumer, (range_t){0, below}, is_returned, ranges);
        return;
    }
    uint64_t count = less_or_zero(MIN(below, consumer->delivered), consumer->settled);
    uint32_t count_before = ranges->list.count;
    delivery_ranges_move(consumer->engine, &consumer->unacked, ranges, count);
    if (count > 0)
        consumer_note_settling_all(consumer, ranges, count_before);
    consumer->settled += count;
}

bool unacked_collect(connection_t *connection, scan_t unacked, delivery_ranges_t *ranges, uint64_t *write_batch_p)
{
    bool is_whole = true;
    *write_batch_p = 0;
    for (uint32_t count = scan_array(&unacked); count > 0; count--) {
        uint64_t below;
        consumer_t *consumer = unacked_next(connection, &unacked, &below);
        is_whole = is_whole && (consumer ? below <= consumer->delivered : below == 0);
        if (!consumer)
            continue;
        collect(consumer, below, false, ranges);
        *write_batch_p = MAX(*write_batch_p, consumer->write_batch);
        /* From here on, recovery after a crash would settle them too, so a resent acknowledgement is harmless. */
        if (consumer->delivery_log && (consumer->mode == CONSUME_AUTO || consumer->mode == CONSUME_CLIENT)) {
            delivery_log_acknowledge(consumer->delivery_log, consumer->settled);
            log_ring_note_settled(consumer);
        }
        consumer_release_if_done(consumer);
    }
    return is_whole;
}

void delivery_ranges_settle(engine_t *engine, delivery_ranges_t *ranges)
{
    for (uint32_t i = 0; i < ranges->list.count; i++)
        delivery_range_settle(engine, delivery_ranges_at(ranges, i));
    delivery_ranges_free(engine, ranges);
}

void delivery_ranges_retry(engine_t *engine, delivery_ranges_t *ranges, int64_t delay_ms)
{
    for (uint32_t i = 0; i < ranges->list.count; i++)
        delivery_range_retry(engine, delivery_ranges_at(ranges, i), delay_ms);
    delivery_ranges_free(engine, ranges);
}

void consumer_return_unacked(consumer_t *consumer, uint64_t below, int64_t delay_ms)
{
    delivery_ranges_t ranges = {0};
    log_ring_note_returned(consumer);
    collect(consumer, below, true, &ranges);
    delivery_ranges_retry(consumer->engine, &ranges, delay_ms);
}

void unacked_retry(connection_t *connection, scan_t unacked, int64_t delay_ms)
{
    for (uint32_t count = scan_array(&unacked); count > 0; count--) {
        uint64_t below;
        consumer_t *consumer = unacked_next(connection, &unacked, &below);
        if (!consumer)
            continue;
        /* In these modes the delivery log can only record that every delivery from some number on was given back. */
        if (consumer->mode == CONSUME_AUTO || consumer->mode == CONSUME_CLIENT)
            below = MAX(below, delivery_log_delivered(consumer->delivery_log->turn));
        /* Return the messages before the recall, so that a remote owner has them back before it delivers more. */
        consumer_return_unacked(consumer, below, delay_ms);
        prefetch_recall(consumer);
        log_ring_note_settled(consumer);
        consumer_release_if_done(consumer);
    }
}

zjms_err_t handle_acknowledge(client_t *client, command_t *command)
{
    scan_t unacked = unacked_scan(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    delivery_ranges_t ranges = {0};
    uint64_t write_batch;
    bool is_whole = unacked_collect(client->connection, unacked, &ranges, &write_batch);
    delivery_ranges_settle(client->engine, &ranges);
    if (!is_whole)
        return error_set(ZJMS_EINDOUBT, "the dispatcher no longer holds some of these messages for this consumer, "
                                        "so they may be delivered again");
    return confirm_after(client, command, write_batch);
}

zjms_err_t handle_recover(client_t *client, command_t *command)
{
    scan_t unacked = unacked_scan(&command->fields);
    int64_t delay_ms = delay_scan(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    unacked_retry(client->connection, unacked, delay_ms);
    reply_now(client->engine, reply_address_of(client, command), 0);
    return ZJMS_OK;
}
