#include "queue/recovery.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/failure_log.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/state.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/connection.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/group_affinity.h"
#include "queue/delivery/individual_ack.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/network_consumer.h"
#include "queue/delivery/state.h"
#include "queue/ingest/commit_log.h"

enum { READ_BYTES = 256 * 1024 };

static void replay_disposition(engine_t *engine, delivery_range_t range, bool is_settled)
{
    queue_t *queue = range.count > 0 ? queue_find(engine, range.queue) : NULL;
    if (!queue)
        return;
    if (queue->role != ROLE_PROXY)
        backlog_mark(queue, range.position, range.count, true, is_settled ? MARK_GONE : range.delivery_count);
    else if (is_settled)
        remote_ack_settle(queue, &range);
    else
        remote_ack_return(queue, &range, DELAY_OF_QUEUE);
}

/* Fill in the deliveries whose messages are gone, so that later deliveries keep their numbers. */
static void pad_unacked(consumer_t *consumer, uint64_t number)
{
    if (consumer->mode == CONSUME_INDIVIDUAL)
        consumer->settled = number - consumer->unacked.count;
    for (uint64_t next; (next = consumer->settled + consumer->unacked.count) < number;)
        delivery_ranges_push(consumer->engine, &consumer->unacked,
                             (delivery_range_t){.count = (uint32_t)MIN(number - next, INT32_MAX)});
}

/* Returns whether the consumer holds the range again, as its deliveries from `number` on. */
static bool replay_held(consumer_t *consumer, delivery_range_t range, uint64_t number)
{
    engine_t *engine = consumer->engine;
    const queue_t *queue = queue_find(engine, range.queue);
    bool is_held =
        queue && consumer->is_resumed && range.count > 0 && number >= consumer->settled + consumer->unacked.count;
    if (is_held) {
        loans_overrule(engine, &range);
        unacked_imports_overrule(engine, &range);
    }
    if (!is_held || ranges_next(&queue->busy, range.position).from < delivery_range_end(&range)) {
        replay_disposition(engine, range, false);
        return false;
    }
    pad_unacked(consumer, number);
    if (consumer->mode == CONSUME_INDIVIDUAL)
        range.numbering = number - range.position;
    delivery_range_hold_restored(engine, &range);
    affinity_recover(consumer, &range, true);
    delivery_ranges_push(engine, &consumer->unacked, range);
    return true;
}

static void replay_in_order(consumer_t *consumer, const delivery_log_entry_t *entry, delivery_range_t range)
{
    delivery_range_t kept = delivery_range_split(&range, MIN(range.count, entry->kept));
    delivery_range_t settled =
        delivery_range_split(&kept, (uint32_t)MIN(kept.count, less_or_zero(consumer->settled, entry->number)));
    replay_disposition(consumer->engine, settled, true);
    replay_disposition(consumer->engine, range, false);
    replay_held(consumer, kept, entry->number + settled.count);
}

/* The first write batch has all these outcomes, and it is synced before any entry is dropped. */
static void replay_one_by_one(consumer_t *consumer, const delivery_log_entry_t *entry,
                              log_ring_dispositions_t *dispositions, delivery_range_t range)
{
    uint64_t returned = dispositions->returned;
    uint64_t acknowledged = dispositions->acknowledged & ~returned;
    uint64_t applied = 0;
    range.count = MIN(range.count, DISPOSITION_BITS);
    for (uint64_t from = 0; range.count > 0;) {
        bool is_settled = acknowledged >> from & 1;
        bool is_held = !is_settled && !(returned >> from & 1);
        uint64_t alike = is_settled ? acknowledged : is_held ? ~(acknowledged | returned) : returned;
        delivery_range_t part =
            delivery_range_split(&range, (uint32_t)MIN(range.count, log_ring_first_bits(alike >> from).to));
        if (!is_held)
            replay_disposition(consumer->engine, part, is_settled);
        if (!is_held || !replay_held(consumer, part, entry->number + from))
            applied |= log_ring_bits(from, from + part.count);
        from += part.count;
    }
    dispositions->applied = applied;
    dispositions->write_batch = 0;
}

static void replay_entry(consumer_t *consumer, uint64_t index)
{
    const log_ring_t *ring = &consumer->ring;
    delivery_log_entry_t entry;
    memcpy(&entry, log_ring_entry(ring, index), sizeof entry);
    delivery_range_t range = {.queue = entry.queue,
                              .position = entry.position,
                              .group = entry.group,
                              .expires_ms = INT64_MIN,
                              .count = (uint32_t)MIN(entry.count, less_or_zero(consumer->delivered, entry.number)),
                              .delivery_count = (uint16_t)MIN(entry.delivery_count, MARK_MAX),
                              .persistent = true};
    if (position_level(range.position) >= PRIORITY_COUNT ||
        position_level(delivery_range_end(&range)) >= PRIORITY_COUNT)
        return;
    if (range.count > 0)
        affinity_recover(consumer, &range, false);
    if (ring->dispositions)
        replay_one_by_one(consumer, &entry, log_ring_dispositions(ring, index), range);
    else
        replay_in_order(consumer, &entry, range);
}

void engine_restore_delivery_log(engine_t *self, const char *name, delivery_log_t *delivery_log)
{
    uint32_t mode = delivery_log->mode;
    bool is_valid = delivery_log->magic == DELIVERY_LOG_MAGIC && !self->config.delivery_logs_lost;
    if (is_valid && mode == DELIVERY_LOG_OF_COMMITS) {
        commit_log_restore(self, name, delivery_log);
        return;
    }
    if (is_valid && mode == DELIVERY_LOG_OF_FAILURES) {
        failure_log_restore(self, name, delivery_log);
        return;
    }
    if (!is_valid || mode > CONSUME_INDIVIDUAL || mode == CONSUME_PULLED) {
        delivery_log->forgotten = DELIVERY_LOG_CLOSED;
        write_batch_discard_log(self, name, delivery_log);
        return;
    }
    connection_t *connection = connection_open(self, delivery_log->connection);
    bool is_closed =
        delivery_log->forgotten == DELIVERY_LOG_CLOSED || consumer_find(connection, delivery_log->consumer);
    uint64_t number = is_closed ? UINT64_MAX - engine_serial(self) : delivery_log->consumer;
    consumer_t *consumer = consumer_new(connection, number, (consume_mode_t)mode);
    consumer->delivery_log = delivery_log;
    consumer->delivery_log_name = text_copy(slice_of(name));
    consumer->is_restored = true;
    if (!log_ring_reopen(consumer)) {
        engine_warn(self, "the delivery log %s cannot be read, so its consumer's last messages may be delivered again",
                    name);
        log_ring_close(consumer);
        consumer_release(consumer);
        return;
    }
    consumer->delivered = log_ring_fence(consumer);
    if (delivery_log->is_network) {
        /* Until its client reports, any message that was sent may have been seen. */
        connection->is_network = consumer->is_network = consumer->is_recalling = true;
        consumer->delivered = MAX(consumer->delivered, log_ring_end_number(consumer));
    }
    if (mode == CONSUME_AUTO || mode == CONSUME_CLIENT)
        consumer->settled = MIN(delivery_log->acknowledged, consumer->delivered);
    consumer->is_resumed = !is_closed && mode != CONSUME_TRANSACTED && delivery_log->forgotten == 0;
    delivery_log->flow_request_at = 0;
    log_ring_note_recalled(consumer);
    if (mode == CONSUME_INDIVIDUAL) {
        individual_read_acks(consumer, individual_acks(consumer)->written);
        ranges_free(&consumer->acks.entries);
        consumer->acks.count = 0;
    }
    for (uint64_t i = 0, used = log_ring_used(&consumer->ring), first = *consumer->ring.first; i < used; i++)
        replay_entry(consumer, first + i);
    if (consumer->is_resumed)
        pad_unacked(consumer, consumer->delivered);
    else
        consumer->settled = consumer->delivered;
    consumer->pace.measured_delivered = consumer->delivered;
    if (consumer->is_network)
        network_consumer_restore(consumer);
    if (is_closed)
        consumer_release(consumer);
    else if (!delivery_log->is_cancelled)
        subscription_await(consumer, queue_find(self, delivery_log->queue));
}

/* This is a range of held messages that the store has. */
typedef struct {
    range_t positions;
    uint32_t mean_size;
} stored_t;

static void note_row(queue_t *queue, const row_t *row, deque_t *stored)
{
    const uint8_t *marks = (const uint8_t *)row->marks.data;
    uint64_t end = row->position + row->batch.count;
    for (range_t held; (held = ranges_next(&queue->absent, row->position)).from < end;) {
        held.to = MIN(held.to, end);
        ranges_remove(&queue->absent, held.from, held.to);
        *DEQUE_INSERT(stored_t, stored, stored->count) = (stored_t){held, row->mean_size};
    }
    for (size_t i = 0; marks && i < row->batch.count; i++)
        if ((marks[2 * i] | marks[2 * i + 1] << 8) == MARK_GONE && ranges_contain(&queue->busy, row->position + i))
            ranges_add(&queue->absent, row->position + i, row->position + i + 1);
}

/* Returns the position that the read reached. Held positions that could not be read stay absent. */
static uint64_t read_rows(queue_t *queue, range_t held, deque_t *stored)
{
    const engine_driver_t *driver = &queue->engine->driver;
    buffer_t read = {0};
    buffer_t results = {0};
    command_pack(&read, READ_ROWS, 0, 4);
    pack_uint(&read, queue->number);
    pack_uint(&read, held.from);
    pack_uint(&read, held.to);
    pack_uint(&read, READ_BYTES);
    driver->read_at_start(driver->user, buffer_slice(&read), &results);
    scan_t scan = scan_of(buffer_slice(&results));
    command_t result;
    uint64_t reached = held.to;
    if (command_scan(&scan, &result)) {
        reached = scan_uint(&result.fields);
        row_t row;
        for (uint32_t count = scan_array(&result.fields); count > 0 && row_scan(&result.fields, &row); count--) {
            note_row(queue, &row, stored);
            reached = MAX(reached, row.position + row.batch.count);
        }
    }
    buffer_free(&read);
    buffer_free(&results);
    return MAX(reached, held.from + 1);
}

static uint64_t stored_end_at(const deque_t *stored, uint32_t index)
{
    return DEQUE_AT(stored_t, stored, index)->positions.to;
}

static void restore_sizes(consumer_t *consumer, zhashx_t *stored_by_queue)
{
    engine_t *engine = consumer->engine;
    delivery_ranges_t sized = {0};
    while (consumer->unacked.count > 0) {
        delivery_range_t range = delivery_ranges_pop(engine, &consumer->unacked, UINT64_MAX);
        const deque_t *stored = map_find_number(stored_by_queue, range.queue);
        for (uint32_t i = stored ? deque_first_ending_after(stored, range.position, stored_end_at) : 0;
             stored && i < stored->count && range.count > 0; i++) {
            const stored_t *next = DEQUE_AT(stored_t, stored, i);
            range.mean_size = next->mean_size;
            delivery_ranges_push(
                engine, &sized,
                delivery_range_split(&range, (uint32_t)MIN(range.count, next->positions.to - range.position)));
        }
        if (range.count > 0)
            delivery_ranges_push(engine, &sized, range);
    }
    delivery_ranges_free(engine, &consumer->unacked);
    consumer->unacked = sized;
}

void recovery_verify_held(engine_t *engine)
{
    zhashx_t *stored_by_queue = map_by_number();
    LIST_EACH (queue_t, queue, &engine->backlog->queues, link) {
        if (queue->held == 0 || queue->role == ROLE_PROXY)
            continue;
        deque_t *stored = NEW(deque_t);
        zhashx_insert(stored_by_queue, &queue->number, stored);
        ranges_add_all(&queue->absent, &queue->busy);
        for (range_t held = ranges_at(&queue->busy, 0); held.from < held.to;)
            held = ranges_next(&queue->busy, read_rows(queue, held, stored));
    }
    LIST_EACH (consumer_t, consumer, &engine->delivery->consumers, link)
        restore_sizes(consumer, stored_by_queue);
    for (deque_t *stored = zhashx_first(stored_by_queue); stored; stored = zhashx_next(stored_by_queue)) {
        deque_free(stored);
        free(stored);
    }
    zhashx_destroy(&stored_by_queue);
}
