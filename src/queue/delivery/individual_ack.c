#include "queue/delivery/individual_ack.h"

#include "queue/backlog/dead_letter.h"
#include "queue/backlog/failure_log.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/settle.h"

/*
 * Acknowledgements are applied when they stop coming, or after a time limit. The limit is longer while many of the
 * consumer's messages are still unacknowledged. It is short otherwise, so that the store hears of an acknowledgement
 * before it copies the message from its journal to its tables.
 */
enum { QUIET_MS = 20, USUAL_WAIT_MS = 20, LONGEST_WAIT_MS = 1000 };

/* Return the index of the first entry that ends after this delivery. */
static uint64_t find_entry(consumer_t *consumer, uint64_t number)
{
    const log_ring_t *ring = &consumer->ring;
    uint64_t low = *ring->first;
    uint64_t count = log_ring_used(ring);
    /* Most entries are full, so the index can usually be worked out from the last one found. */
    uint64_t guess = consumer->acks.last_entry;
    int64_t distance = (int64_t)(number - log_ring_entry(ring, guess)->number);
    guess += (uint64_t)(distance / DISPOSITION_BITS - (distance % DISPOSITION_BITS < 0));
    if (guess - low < count && number - log_ring_entry(ring, guess)->number < log_ring_entry(ring, guess)->count)
        return consumer->acks.last_entry = guess;
    while (count > 0) {
        const delivery_log_entry_t *middle = log_ring_entry(ring, low + count / 2);
        bool is_before = middle->number + middle->count <= number;
        low += is_before ? count / 2 + 1 : 0;
        count = is_before ? (count - 1) / 2 : count / 2;
    }
    return consumer->acks.last_entry = low;
}

static bool is_in_ring(const log_ring_t *ring, uint64_t index)
{
    return index - *ring->first < log_ring_used(ring);
}

void individual_note_acknowledged(consumer_t *consumer, uint64_t number)
{
    const log_ring_t *ring = &consumer->ring;
    uint64_t index = find_entry(consumer, number);
    uint64_t first = log_ring_entry(ring, index)->number;
    log_ring_dispositions_t *dispositions = log_ring_dispositions(ring, index);
    uint64_t bit = log_ring_bits(number - first, number - first + 1);
    uint64_t before = dispositions->acknowledged;
    if (number >= consumer->delivered || !is_in_ring(ring, index) || (bit & ~(before | dispositions->returned)) == 0)
        return;
    if ((before & ~dispositions->applied) == 0)
        ranges_add(&consumer->acks.entries, first, first + DISPOSITION_BITS);
    atomic_store_explicit(&dispositions->acknowledged, before | bit, memory_order_relaxed);
    consumer->acks.latest_ms = consumer->engine->now_ms;
    if (consumer->acks.count++ == 0)
        consumer->acks.since_ms = consumer->acks.latest_ms;
}

void individual_read_acks(consumer_t *consumer, uint64_t written)
{
    delivery_log_acks_t *acks = individual_acks(consumer);
    uint64_t read = acks->read;
    if (read == written)
        return;
    for (uint64_t i = 0; i < MIN(written - read, DELIVERY_LOG_ACKS); i++)
        individual_note_acknowledged(
            consumer, atomic_load_explicit(&acks->numbers[(read + i) % DELIVERY_LOG_ACKS], memory_order_relaxed));
    acks->read = written;
    acks->flow_request_at = written + DELIVERY_LOG_ACKS / 2;
    prefetch_watch(consumer);
}

static uint64_t first_number(const delivery_range_t *range)
{
    return range->position + range->numbering;
}

static uint64_t end_number_at(const deque_t *ranges, uint32_t index)
{
    const delivery_range_t *range = DEQUE_AT(delivery_range_t, ranges, index);
    return first_number(range) + range->count;
}

/* Move the deliveries with these numbers from `unacked` to `ranges`. */
static void take(consumer_t *consumer, range_t numbers, delivery_ranges_t *ranges)
{
    delivery_ranges_t *unacked = &consumer->unacked;
    uint32_t index = deque_first_ending_after(&unacked->list, numbers.from, end_number_at);
    uint32_t end = index;
    while (numbers.from < numbers.to && end < unacked->list.count &&
           first_number(delivery_ranges_at(unacked, end)) < numbers.to) {
        delivery_range_t *range = delivery_ranges_at(unacked, end);
        if (first_number(range) < numbers.from) {
            delivery_range_t before = delivery_range_split(range, (uint32_t)(numbers.from - first_number(range)));
            if (first_number(range) + range->count > numbers.to) {
                *DEQUE_INSERT(delivery_range_t, &unacked->list, end) = before;
                consumer->engine->delivery->range_count++;
                index = ++end;
                continue;
            }
            numbers.from = first_number(range) + range->count;
            delivery_ranges_push(consumer->engine, ranges, *range);
            *range = before;
            index = ++end;
            continue;
        }
        delivery_ranges_push(
            consumer->engine, ranges,
            delivery_range_split(range, (uint32_t)MIN(range->count, numbers.to - first_number(range))));
        if (range->count > 0)
            break;
        end++;
    }
    DEQUE_ERASE(delivery_range_t, &unacked->list, index, end - index);
    consumer->engine->delivery->range_count -= end - index;
}

/* Do the same, and update the consumer's totals. */
static void move_out(consumer_t *consumer, range_t numbers, delivery_ranges_t *ranges)
{
    uint64_t count = ranges->count;
    uint64_t bytes = ranges->bytes;
    uint32_t count_before = ranges->list.count;
    take(consumer, numbers, ranges);
    if (ranges->count > count)
        consumer_note_settling_all(consumer, ranges, count_before);
    consumer->unacked.count -= ranges->count - count;
    consumer->unacked.bytes -= ranges->bytes - bytes;
    consumer->settled += ranges->count - count;
}

void individual_apply(consumer_t *consumer)
{
    if (consumer->acks.count == 0)
        return;
    engine_t *engine = consumer->engine;
    const log_ring_t *ring = &consumer->ring;
    delivery_ranges_t ranges = {0};
    range_t pending = {0};
    for (uint32_t i = 0; i < ranges_count(&consumer->acks.entries); i++) {
        range_t numbers = ranges_at(&consumer->acks.entries, i);
        for (uint64_t index = find_entry(consumer, numbers.from), left = ring->capacity;
             left > 0 && is_in_ring(ring, index) && log_ring_entry(ring, index)->number < numbers.to; index++, left--) {
            const delivery_log_entry_t *entry = log_ring_entry(ring, index);
            log_ring_dispositions_t *dispositions = log_ring_dispositions(ring, index);
            uint64_t bits = dispositions->acknowledged & ~dispositions->applied;
            dispositions->applied |= bits;
            if (bits != 0 && entry->queue != 0)
                dispositions->write_batch = write_batch_next(engine);
            for (range_t next; bits != 0; bits &= ~log_ring_bits(next.from, next.to)) {
                next = log_ring_first_bits(bits);
                if (pending.to != entry->number + next.from) {
                    move_out(consumer, pending, &ranges);
                    pending.from = entry->number + next.from;
                }
                pending.to = entry->number + next.to;
            }
        }
    }
    move_out(consumer, pending, &ranges);
    ranges_free(&consumer->acks.entries);
    consumer->acks.count = 0;
    delivery_ranges_settle(engine, &ranges);
}

void individual_review(consumer_t *consumer)
{
    if (consumer->mode != CONSUME_INDIVIDUAL || !consumer->delivery_log)
        return;
    const pending_acks_t *pending = &consumer->acks;
    int64_t now_ms = consumer->engine->now_ms;
    int64_t wait_ms = pending->count >= consumer->unacked.count / 4 * 3 ? USUAL_WAIT_MS : LONGEST_WAIT_MS;
    if (now_ms - pending->latest_ms >= QUIET_MS || now_ms - pending->since_ms >= wait_ms)
        individual_apply(consumer);
    /* The next poll may be a long way off, so ask the client to report its next acknowledgement. */
    if (pending->count == 0 && now_ms - consumer->pace.progress_ms >= QUIET_MS)
        individual_acks(consumer)->flow_request_at = individual_acks(consumer)->read + 1;
}

void individual_collect(consumer_t *consumer, range_t numbers, bool is_returned, delivery_ranges_t *ranges)
{
    const log_ring_t *ring = &consumer->ring;
    numbers.to = MIN(numbers.to, consumer->delivered);
    if (!consumer->delivery_log || numbers.from >= numbers.to)
        return;
    for (uint64_t index = find_entry(consumer, numbers.from), left = ring->capacity;
         left > 0 && is_in_ring(ring, index) && log_ring_entry(ring, index)->number < numbers.to; index++, left--) {
        const delivery_log_entry_t *entry = log_ring_entry(ring, index);
        log_ring_dispositions_t *dispositions = log_ring_dispositions(ring, index);
        uint64_t bits =
            log_ring_bits(less_or_zero(numbers.from, entry->number), MIN(numbers.to - entry->number, entry->count));
        bits &= ~dispositions->applied;
        *(is_returned ? &dispositions->returned : &dispositions->acknowledged) |= bits;
        dispositions->applied |= bits;
        if (bits != 0 && entry->queue != 0)
            dispositions->write_batch = write_batch_next(consumer->engine);
    }
    move_out(consumer, numbers, ranges);
}

#define error_taken_back()      \
    error_set(ZJMS_EROLLEDBACK, \
              "the dispatcher no longer holds the message for this consumer, and will deliver it again")

static zjms_err_t acknowledge(client_t *client, const command_t *command, consumer_t *consumer, uint64_t number,
                              bool must_sync)
{
    /* If this is a resend, the first attempt may have succeeded and so released the closed consumer. */
    if (!consumer && command->request != 0)
        return error_set(ZJMS_EINDOUBT, "the dispatcher no longer knows the consumer, so the message may come again");
    if (!consumer)
        return ZJMS_OK;
    individual_note_acknowledged(consumer, number);
    prefetch_watch(consumer);
    if (must_sync || consumer->is_cancelled)
        individual_apply(consumer);
    uint64_t write_batch = must_sync ? consumer->write_batch : 0;
    consumer_release_if_done(consumer);
    return confirm_after(client, command, write_batch);
}

/* Log why a delivery failed, and return its queue and the note. The queue is NULL if the consumer does not hold it. */
static queue_t *log_failure(consumer_t *consumer, uint64_t number, delivery_failure_t failure, failure_note_t *note)
{
    const delivery_ranges_t *unacked = &consumer->unacked;
    uint32_t index = deque_first_ending_after(&unacked->list, number, end_number_at);
    const delivery_range_t *range = index < unacked->list.count ? delivery_ranges_at(unacked, index) : NULL;
    if (!range || first_number(range) > number)
        return NULL;
    queue_t *queue = queue_find(consumer->engine, range->queue);
    *note = (failure_note_t){number - range->numbering, range->delivery_count, range->persistent, failure};
    failure_log_add(queue, *note);
    return queue;
}

static zjms_err_t release(client_t *client, command_t *command, consumer_t *consumer, uint64_t number)
{
    int64_t delay_ms = delay_scan(&command->fields);
    delivery_failure_t failure = delivery_failure_scan(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    if (consumer) {
        delivery_ranges_t ranges = {0};
        failure_note_t note = {0};
        individual_apply(consumer);
        queue_t *queue = log_failure(consumer, number, failure, &note);
        failure_note_add(queue, note);
        individual_collect(consumer, (range_t){number, number + 1}, true, &ranges);
        /* Only a queue's owner knows the message groups. */
        bool may_have_group =
            queue && ranges.count > 0 && (delivery_ranges_at(&ranges, 0)->group != 0 || queue->role == ROLE_PROXY);
        delivery_ranges_retry(client->engine, &ranges, delay_ms);
        /* Later messages of its message group must not overtake it. With no delay, no later message may. */
        if (may_have_group || delay_ms == 0)
            prefetch_recall(consumer);
        consumer_release_if_done(consumer);
    }
    reply_now(client->engine, reply_address_of(client, command), 0);
    return ZJMS_OK;
}

/* Until the dead letter is synced, the logs say that the message was released, so a crash loses nothing. */
static zjms_err_t dead_letter(consumer_t *consumer, uint64_t number, const definition_t *source, page_t *page,
                              delivery_failure_t failure)
{
    engine_t *engine = consumer->engine;
    delivery_ranges_t ranges = {0};
    individual_apply(consumer);
    queue_t *queue = log_failure(consumer, number, failure, &(failure_note_t){0});
    individual_collect(consumer, (range_t){number, number + 1}, true, &ranges);
    if (ranges.count == 0)
        return error_taken_back();
    page->marks[0] = delivery_ranges_at(&ranges, 0)->delivery_count;
    uint64_t dequeued = queue ? queue->counters.dequeued : 0;
    delivery_ranges_settle(engine, &ranges);
    if (queue) {
        queue->counters.dead_lettered += queue->counters.dequeued - dequeued;
        queue->counters.dequeued = dequeued;
    }
    /* This comes last, since the dead letter waits only for the changes that precede it. */
    dead_letter_reject(engine, source, page, failure);
    consumer_release_if_done(consumer);
    return ZJMS_OK;
}

static zjms_err_t reject(client_t *client, command_t *command, consumer_t *consumer, uint64_t number)
{
    scan_t *fields = &command->fields;
    uint64_t oldest_request = scan_uint(fields);
    delivery_failure_t failure = delivery_failure_scan(fields);
    batch_t batch;
    if (!batch_scan(fields, &batch) || batch.count != 1 || name_check(batch.envelope.destination, false) != ZJMS_OK)
        return error_malformed();
    if (connection_has_done(client->connection, command->request, oldest_request))
        return confirm_when_synced(client, command);
    /* The client gave the time on its own clock as `born`. */
    batch_shift_clock(&batch, client->engine->now_ms - batch.born_ms);
    definition_t source;
    zjms_err_t err = definition_scan(fields, client->connection->client_id, &source);
    if (err == ZJMS_OK && (name_is_dead_letters(slice_of(source.destination)) ||
                           (!source.key.name && !name_is_queue(slice_of(source.destination)))))
        err = error_set(ZJMS_EDESTINATION, "%s has no dead-letter queue", source.destination);
    page_t *page = err == ZJMS_OK ? page_new(&batch, 0) : NULL;
    if (err == ZJMS_OK)
        err = !page       ? error_malformed()
              : !consumer ? error_taken_back()
                          : dead_letter(consumer, number, &source, page, failure);
    if (page)
        page_destroy(page);
    definition_free(&source);
    if (err != ZJMS_OK)
        return err;
    connection_note_done(client->connection, command->request);
    return confirm_when_synced(client, command);
}

zjms_err_t handle_settle(client_t *client, command_t *command)
{
    uint64_t number;
    consumer_t *consumer = unacked_next(client->connection, &command->fields, &number);
    settle_t how = (settle_t)scan_uint_up_to(&command->fields, SETTLE_REJECT);
    if (command->fields.failed)
        return error_malformed();
    if (consumer && consumer->mode != CONSUME_INDIVIDUAL)
        return error_set(ZJMS_ESTATE, "this consumer was not opened for individual acknowledgement");
    if (how == SETTLE_RELEASE)
        return release(client, command, consumer, number);
    if (how == SETTLE_REJECT)
        return reject(client, command, consumer, number);
    return acknowledge(client, command, consumer, number, how == SETTLE_ACKNOWLEDGE_SYNCED);
}
