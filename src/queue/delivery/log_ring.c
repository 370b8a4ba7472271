#include "queue/delivery/log_ring.h"

#include "queue/core/write_batch.h"

enum {
    AREA_ALIGNMENT = 64,
    LEAST_AREA_BITS = 8,
    MOST_AREA_BITS = 24,
    /* Up to this many entries, a full ring grows instead of making deliveries wait for a sync. */
    UNSYNCED_ENTRIES = 32768,
    GROWTH_RETRY_MS = 100,
};

/* An area of the extension has this header, then the entries, then for CONSUME_INDIVIDUAL their dispositions. */
typedef struct {
    _Alignas(AREA_ALIGNMENT) _Atomic uint64_t first;
    _Atomic uint64_t end;
} area_t;

static bool is_individual(const consumer_t *consumer)
{
    return consumer->mode == CONSUME_INDIVIDUAL;
}

static uint64_t first_offset(const consumer_t *consumer)
{
    return is_individual(consumer) ? sizeof(delivery_log_acks_t) : 0;
}

static uint64_t area_offset(uint64_t area)
{
    return area - area % AREA_ALIGNMENT;
}

static uint64_t area_size(const consumer_t *consumer, uint64_t area)
{
    uint64_t each = sizeof(delivery_log_entry_t) + (is_individual(consumer) ? sizeof(log_ring_dispositions_t) : 0);
    return area == 0 ? 0 : sizeof(area_t) + (each << area % AREA_ALIGNMENT);
}

static log_ring_t log_ring_in(const consumer_t *consumer, uint64_t area)
{
    delivery_log_t *delivery_log = consumer->delivery_log;
    if (area == 0)
        return (log_ring_t){
            &delivery_log->first_entry, &delivery_log->end_entry, delivery_log->entries, NULL, DELIVERY_LOG_ENTRIES, 0};
    area_t *head = (area_t *)(void *)(consumer->extension.memory + area_offset(area));
    delivery_log_entry_t *entries = (delivery_log_entry_t *)(void *)(head + 1);
    uint32_t capacity = 1U << area % AREA_ALIGNMENT;
    log_ring_dispositions_t *dispositions =
        is_individual(consumer) ? (log_ring_dispositions_t *)(void *)(entries + capacity) : NULL;
    return (log_ring_t){&head->first, &head->end, entries, dispositions, capacity, area};
}

static zjms_err_t extend(consumer_t *consumer, uint64_t size, bool may_grow)
{
    const engine_driver_t *driver = &consumer->engine->driver;
    if (size > INT32_MAX)
        return error_set(ZJMS_ERESOURCE, "a consumer's delivery log cannot grow any further");
    return driver->delivery_log_extend(driver->user, consumer->delivery_log_name, (size_t)size, may_grow,
                                       &consumer->extension);
}

bool log_ring_reopen(consumer_t *consumer)
{
    uint64_t area = consumer->delivery_log->area;
    uint64_t bits = area % AREA_ALIGNMENT;
    bool is_sound = area == 0 ? !is_individual(consumer)
                              : bits >= LEAST_AREA_BITS && bits <= MOST_AREA_BITS && area <= INT32_MAX &&
                                    area_offset(area) >= first_offset(consumer) &&
                                    extend(consumer, area_offset(area) + area_size(consumer, area), false) == ZJMS_OK;
    if (is_sound)
        consumer->ring = log_ring_in(consumer, area);
    return is_sound;
}

/* Return whether the store has the outcome of all the entry's messages. */
static bool is_spent(const consumer_t *consumer, uint64_t index)
{
    const delivery_log_entry_t *entry = log_ring_entry(&consumer->ring, index);
    if (!is_individual(consumer))
        return entry->number + entry->count <= consumer->log_ring_number &&
               engine_is_synced(consumer->engine, consumer->log_ring_write_batch);
    const log_ring_dispositions_t *dispositions = log_ring_dispositions(&consumer->ring, index);
    return (log_ring_bits(0, entry->count) & ~dispositions->applied) == 0 &&
           engine_is_synced(consumer->engine, dispositions->write_batch);
}

/* Copy the entries that are still needed to an area with free space. A single write then makes that area the ring. */
static zjms_err_t relocate(consumer_t *consumer)
{
    log_ring_t *ring = &consumer->ring;
    uint64_t used = log_ring_used(ring);
    uint64_t first = *ring->first;
    uint64_t needed = LOG_RING_ENTRIES_OF_BATCH;
    for (uint64_t i = 0; i < used; i++)
        needed += !is_spent(consumer, first + i);
    uint64_t area = LEAST_AREA_BITS;
    while (area < MOST_AREA_BITS && needed + needed / 2 > (uint64_t)1 << area)
        area++;
    uint64_t size = area_size(consumer, area);
    bool fits_before = ring->area == 0 || first_offset(consumer) + size <= area_offset(ring->area);
    area += fits_before ? first_offset(consumer) : area_offset(ring->area) + area_size(consumer, ring->area);
    if (area_offset(area) + size > consumer->extension.size) {
        zjms_err_t err = extend(consumer, area_offset(area) + size, true);
        if (err != ZJMS_OK)
            return err;
        *ring = log_ring_in(consumer, ring->area);
    }
    log_ring_t next = log_ring_in(consumer, area);
    uint64_t count = 0;
    for (uint64_t i = 0; i < used; i++) {
        if (is_spent(consumer, first + i))
            continue;
        memcpy(log_ring_entry(&next, count), log_ring_entry(ring, first + i), sizeof(delivery_log_entry_t));
        if (next.dispositions)
            memcpy(log_ring_dispositions(&next, count), log_ring_dispositions(ring, first + i),
                   sizeof(log_ring_dispositions_t));
        count++;
    }
    *next.first = 0;
    *next.end = count;
    consumer->delivery_log->area = area;
    *ring = next;
    return ZJMS_OK;
}

zjms_err_t log_ring_open(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    uid_text_t name = uid_text(engine_unique_id(engine));
    delivery_log_t *delivery_log;
    zjms_err_t err = engine->driver.delivery_log_new(engine->driver.user, name.text, &delivery_log);
    if (err != ZJMS_OK)
        return err;
    consumer->delivery_log = delivery_log;
    consumer->delivery_log_name = text_copy(slice_of(name.text));
    consumer->ring = log_ring_in(consumer, 0);
    if (is_individual(consumer) && (err = relocate(consumer)) != ZJMS_OK) {
        log_ring_close(consumer);
        return err;
    }
    delivery_log->is_network = consumer->is_network = consumer->connection->is_network;
    delivery_log->mode = consumer->mode;
    delivery_log->connection = consumer->connection->id;
    delivery_log->consumer = consumer->number;
    delivery_log->magic = DELIVERY_LOG_MAGIC;
    return ZJMS_OK;
}

void log_ring_unmap(consumer_t *consumer)
{
    if (consumer->extension.memory)
        extend(consumer, 0, false);
}

void log_ring_close(consumer_t *consumer)
{
    if (!consumer->delivery_log)
        return;
    /* If the file outlives this process, its consumer must not be resumed. */
    consumer->delivery_log->forgotten = DELIVERY_LOG_CLOSED;
    /* If the store has all that it says, it goes at once, so that files do not pile up behind a slow sync. */
    const engine_driver_t *driver = &consumer->engine->driver;
    if (consumer->is_cancelled && engine_is_synced(consumer->engine, consumer->write_batch)) {
        log_ring_unmap(consumer);
        driver->delivery_log_destroy(driver->user, consumer->delivery_log_name, consumer->delivery_log);
    } else {
        write_batch_discard_log(consumer->engine, consumer->delivery_log_name, consumer->delivery_log);
    }
    consumer->delivery_log = NULL;
    consumer->ring = (log_ring_t){0};
}

static void drop_entries(consumer_t *consumer)
{
    log_ring_t *ring = &consumer->ring;
    uint64_t first = *ring->first;
    for (uint64_t left = log_ring_used(ring); left > 0 && is_spent(consumer, first); left--)
        first++;
    *ring->first = first;
}

/*
 * The ring cannot grow, so store that the unacknowledged messages were delivered and drop their entries. The consumer
 * cannot be resumed until those messages are settled.
 */
static void forget_unacked(consumer_t *consumer)
{
    uint64_t number = consumer->delivered;
    for (uint32_t i = consumer->unacked.list.count; i > 0 && number > consumer->delivery_log->forgotten; i--) {
        delivery_range_note_delivered(consumer->engine, delivery_ranges_at(&consumer->unacked, i - 1));
        number -= delivery_ranges_at(&consumer->unacked, i - 1)->count;
    }
    consumer->delivery_log->forgotten = consumer->log_ring_number = consumer->delivered;
    consumer->log_ring_write_batch = write_batch_expedite(consumer->engine);
}

static bool is_full(const log_ring_t *ring)
{
    return log_ring_used(ring) + (ring->dispositions ? LOG_RING_ENTRIES_OF_BATCH : 1) > ring->capacity;
}

/* Return whether the ring is already large, and a sync would free enough of it. */
static bool awaits_sync(const consumer_t *consumer)
{
    const log_ring_t *ring = &consumer->ring;
    return !ring->dispositions && ring->capacity >= UNSYNCED_ENTRIES &&
           log_ring_entry(ring, *ring->first + ring->capacity / 4)->number < consumer->settled;
}

static void grow(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    if (awaits_sync(consumer) || engine->now_ms < consumer->log_ring_retry_ms)
        return;
    if (relocate(consumer) == ZJMS_OK)
        return;
    consumer->log_ring_retry_ms = engine->now_ms + GROWTH_RETRY_MS;
    if (!is_individual(consumer) && consumer->unacked.list.count > consumer->ring.capacity / 2)
        forget_unacked(consumer);
}

bool log_ring_has_space(consumer_t *consumer)
{
    log_ring_t *ring = &consumer->ring;
    engine_t *engine = consumer->engine;
    if (!consumer->delivery_log || log_ring_used(ring) < DELIVERY_LOG_ENTRIES / 8)
        return true;
    if (is_individual(consumer)) {
        drop_entries(consumer);
    } else if (engine_is_synced(engine, consumer->log_ring_write_batch)) {
        drop_entries(consumer);
        consumer->log_ring_number = MAX(consumer->log_ring_number, consumer->settled);
        consumer->log_ring_write_batch =
            log_ring_used(ring) > ring->capacity / 2 ? write_batch_expedite(engine) : write_batch_pending(engine);
    }
    if (is_full(ring))
        grow(consumer);
    return !is_full(ring);
}

/* Return how many of the range's deliveries can be added to the last entry. */
static uint32_t joining_count(const log_ring_t *ring, uint64_t number, const delivery_range_t *range, uint32_t most)
{
    const delivery_log_entry_t *last = log_ring_entry(ring, *ring->end - 1);
    bool continues = log_ring_used(ring) > 0 && last->number + last->count == number && last->queue == range->queue &&
                     last->position + last->count == range->position && last->delivery_count == range->delivery_count &&
                     last->group == range->group && last->kept == UINT32_MAX;
    return continues ? (uint32_t)MIN(range->count, less_or_zero(most, last->count)) : 0;
}

void log_ring_note_sent(consumer_t *consumer, const delivery_range_t *sent)
{
    log_ring_t *ring = &consumer->ring;
    if (!consumer->delivery_log || (!sent->persistent && !ring->dispositions))
        return;
    uint32_t most = ring->dispositions ? DISPOSITION_BITS : 1U << 20;
    uint64_t number = consumer_sent(consumer);
    delivery_range_t range = *sent;
    range.queue = range.persistent ? range.queue : 0;
    uint32_t joining = joining_count(ring, number, &range, most);
    if (joining > 0)
        log_ring_entry(ring, *ring->end - 1)->count += delivery_range_split(&range, joining).count;
    for (number += joining; range.count > 0;) {
        delivery_range_t part = delivery_range_split(&range, MIN(range.count, most));
        uint64_t end = *ring->end;
        /* A crash here is safe, since recovery ignores the entry until `end` includes it. */
        memcpy(log_ring_entry(ring, end),
               &(delivery_log_entry_t){.number = number,
                                       .queue = part.queue,
                                       .position = part.position,
                                       .count = part.count,
                                       .kept = UINT32_MAX,
                                       .delivery_count = part.delivery_count,
                                       .group = part.group},
               sizeof(delivery_log_entry_t));
        if (ring->dispositions)
            memset(log_ring_dispositions(ring, end), 0, sizeof(log_ring_dispositions_t));
        *ring->end = end + 1;
        number += part.count;
    }
}

void log_ring_note_recalled(consumer_t *consumer)
{
    log_ring_t *ring = &consumer->ring;
    for (uint64_t left = log_ring_used(ring); left > 0; left--) {
        delivery_log_entry_t *last = log_ring_entry(ring, *ring->end - 1);
        if (last->number < consumer->delivered) {
            last->count = (uint32_t)MIN(last->count, consumer->delivered - last->number);
            return;
        }
        --*ring->end;
    }
}

void log_ring_note_rewound(consumer_t *consumer)
{
    log_ring_note_recalled(consumer);
    /* The last entry may have dispositions past its new end, so let no later delivery join it. */
    if (log_ring_used(&consumer->ring) > 0) {
        delivery_log_entry_t *last = log_ring_entry(&consumer->ring, *consumer->ring.end - 1);
        last->kept = MIN(last->kept, UINT32_MAX - 1);
    }
}

uint64_t log_ring_end_number(const consumer_t *consumer)
{
    const delivery_log_entry_t *last = log_ring_entry(&consumer->ring, *consumer->ring.end - 1);
    return log_ring_used(&consumer->ring) > 0 ? MIN(last->number + last->count, DELIVERY_LOG_DELIVERED_MASK) : 0;
}

void log_ring_note_returned(consumer_t *consumer)
{
    log_ring_t *ring = &consumer->ring;
    for (uint64_t left = ring->dispositions ? 0 : log_ring_used(ring); left > 0; left--) {
        delivery_log_entry_t *entry = log_ring_entry(ring, *ring->first + left - 1);
        if (entry->number + entry->count <= consumer->settled)
            return;
        entry->kept = (uint32_t)MIN(entry->kept, less_or_zero(consumer->settled, entry->number));
    }
}

typedef struct {
    uid128_t connection;
    uint64_t consumer;
    uint64_t settled;
} settled_args_t;

static void remember_again(engine_t *engine, slice_t args)
{
    settled_args_t then = ARGS_AS(settled_args_t, args);
    connection_t *connection = zhashx_lookup(engine->delivery->connections, uid_text(then.connection).text);
    consumer_t *consumer = connection ? consumer_find(connection, then.consumer) : NULL;
    if (consumer && consumer->delivery_log && consumer->delivery_log->forgotten <= MIN(then.settled, consumer->settled))
        consumer->delivery_log->forgotten = 0;
}

void log_ring_note_settled(consumer_t *consumer)
{
    if (!consumer->delivery_log || consumer->delivery_log->forgotten == 0)
        return;
    on_next_sync(consumer->engine, remember_again,
                 ARGS(settled_args_t, consumer->connection->id, consumer->number, consumer->settled));
}

uint64_t log_ring_fence(consumer_t *consumer)
{
    _Atomic uint64_t *turn = &consumer->delivery_log->turn;
    uint64_t before = atomic_fetch_add(turn, delivery_log_turn(1, 0));
    consumer->epoch = (uint16_t)(delivery_log_epoch(before) + 1);
    return delivery_log_delivered(before);
}
