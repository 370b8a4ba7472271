#include "queue/admin/stats.h"

#include "queue/admin/scatter_gather.h"
#include "queue/backlog/backlog.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/state.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"
#include "queue/ingest/state.h"
#include "queue/ingest/xa.h"

/* Hosts exchange [name, serving, stats...]. Only the host that the client asked builds the final rows. */
enum {
    DEPTH,
    IN_FLIGHT,
    DELAYED,
    BYTES,
    OLDEST_AGE,
    CONSUMERS,
    ENQUEUED,
    DEQUEUED,
    EXPIRED,
    DROPPED,
    DEAD_LETTERED,
    DAMAGED,
    FORWARDING,
    PAUSED,
    REPLACED,
    STAT_VALUE_COUNT
};

static const char *const columns[STAT_VALUE_COUNT] = {
    "depth",   "in_flight", "delayed",       "bytes",   "oldest_age_ms", "consumers", "enqueued", "dequeued",
    "expired", "dropped",   "dead_lettered", "damaged", "forwarding",    "paused",    "replaced",
};

/* Finding the oldest message takes at most one read per priority level, unless the cache drops what was read. */
enum { READ_ROUNDS = 2 * LEVEL_COUNT };
/* Once one write batch has taken this long, ages are given from the messages that are in memory. */
enum { STORE_WAIT_MS = 1000 };

typedef struct {
    char *name;
    bool is_served;
    uint64_t stats[STAT_VALUE_COUNT];
} total_t;

/*
 * Count the held messages that applications have received. A remote consumer's prefetch may list some that are no
 * longer held.
 */
static uint64_t count_in_flight(queue_t *queue)
{
    ranges_t unseen = {0};
    ranges_add_all(&unseen, &queue->absent);
    prefetch_add_positions(queue, &unseen);
    LIST_EACH (const redelivery_t, redelivery, &queue->delivery->redeliveries, link)
        ranges_add(&unseen, redelivery->delivery_range.position, delivery_range_end(&redelivery->delivery_range));
    uint64_t count = queue->held;
    for (uint32_t i = 0; i < ranges_count(&unseen); i++) {
        range_t range = ranges_at(&unseen, i);
        for (range_t busy; (busy = ranges_next(&queue->busy, range.from)).from < range.to; range.from = busy.to)
            count -= MIN(busy.to, range.to) - busy.from;
    }
    ranges_free(&unseen);
    return count;
}

static void measure(queue_t *queue, int64_t born_ms, uint64_t stats[STAT_VALUE_COUNT])
{
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        stats[CONSUMERS]++;
    for (uint32_t i = 0; i < ranges_count(&queue->damaged); i++)
        stats[DAMAGED] += ranges_at(&queue->damaged, i).to - ranges_at(&queue->damaged, i).from;
    stats[OLDEST_AGE] = born_ms == NEVER ? 0 : (uint64_t)MAX(queue->engine->now_ms - born_ms, 0);
    stats[EXPIRED] = queue->counters.expired;
    stats[DROPPED] = queue->counters.dropped;
    stats[REPLACED] = queue->delivery->replaced;
    if (!queue_is_serving(queue)) {
        stats[FORWARDING] = queue->count;
        return;
    }
    stats[IN_FLIGHT] = count_in_flight(queue);
    stats[DEPTH] = queue->count - stats[IN_FLIGHT];
    stats[PAUSED] = queue->is_paused;
    stats[DELAYED] = queue->delayed;
    stats[BYTES] = queue->bytes;
    stats[ENQUEUED] = queue->counters.enqueued;
    stats[DEQUEUED] = queue->counters.dequeued;
    stats[DEAD_LETTERED] = queue->counters.dead_lettered;
}

static void poll_acks(engine_t *engine)
{
    LIST_EACH (consumer_t, consumer, &engine->delivery->watched_consumers, watch_link)
        prefetch_flush_acks(consumer);
}

static void collect(engine_t *engine, uint64_t serial, uint64_t round);

typedef struct {
    uint64_t serial;
    uint64_t round;
} collect_args_t;

static void collect_again(engine_t *engine, slice_t args)
{
    collect(engine, ARGS_AS(collect_args_t, args).serial, ARGS_AS(collect_args_t, args).round);
}

static void collect_without_store(engine_timer_t *timer)
{
    const scatter_gather_t *gather = CONTAINER_OF(timer, scatter_gather_t, read_timer);
    collect(gather->engine, gather->serial, READ_ROUNDS);
}

static void collect(engine_t *engine, uint64_t serial, uint64_t round)
{
    scatter_gather_t *gather = scatter_gather_find(engine, serial);
    if (!gather || gather->has_own_part)
        return;
    bool is_known = true;
    int64_t born_ms;
    poll_acks(engine);
    LIST_EACH (queue_t, queue, &engine->backlog->queues, link)
        is_known = backlog_oldest(queue, &born_ms) && is_known;
    if (!is_known && round < READ_ROUNDS) {
        on_next_sync(engine, collect_again, ARGS(collect_args_t, serial, round + 1));
        timer_set(&engine->timers, &gather->read_timer, write_batch_busy_since_ms(engine) + STORE_WAIT_MS,
                  collect_without_store);
        return;
    }
    gather->has_own_part = true;
    LIST_EACH (queue_t, queue, &engine->backlog->queues, link) {
        uint64_t stats[STAT_VALUE_COUNT] = {0};
        if (queue->role == ROLE_PROXY || (!queue_is_serving(queue) && queue->count == 0))
            continue;
        backlog_oldest(queue, &born_ms);
        measure(queue, born_ms, stats);
        pack_array(&gather->rows, 2 + STAT_VALUE_COUNT);
        pack_text(&gather->rows, queue->successor ? queue->successor : queue->name);
        pack_bool(&gather->rows, queue_is_serving(queue));
        for (size_t i = 0; i < STAT_VALUE_COUNT; i++)
            pack_uint(&gather->rows, stats[i]);
        gather->row_count++;
    }
    scatter_gather_part_done(gather);
}

static total_t *total_open(zhashx_t *totals, slice_t name)
{
    total_t *total = map_find_text(totals, name);
    if (!total) {
        total = NEW(total_t);
        total->name = text_copy(name);
        zhashx_insert(totals, total->name, total);
    }
    return total;
}

static zhashx_t *add_up(const scatter_gather_t *gather)
{
    zhashx_t *totals = map_by_text();
    for (scan_t scan = scan_of(buffer_slice(&gather->rows)); scan_more(&scan);) {
        uint32_t unknown_fields = scan_fields(&scan, 2 + STAT_VALUE_COUNT);
        slice_t name = scan_str(&scan);
        if (!name.data || name.size >= NAME_BUFFER_SIZE || memchr(name.data, 0, name.size))
            break;
        total_t *total = total_open(totals, name);
        total->is_served = scan_bool(&scan) || total->is_served;
        for (size_t i = 0; i < STAT_VALUE_COUNT; i++) {
            uint64_t value = scan_uint(&scan);
            total->stats[i] = i == OLDEST_AGE ? MAX(total->stats[i], value) : total->stats[i] + value;
        }
        scan_skip(&scan, unknown_fields);
    }
    return totals;
}

static int compare_totals(const void *a, const void *b)
{
    return strcmp((*(total_t *const *)a)->name, (*(total_t *const *)b)->name);
}

static void totals_destroy(zhashx_t *totals)
{
    zlistx_t *all = must_have(zhashx_values(totals));
    zhashx_destroy(&totals);
    for (total_t *total = zlistx_first(all); total; total = zlistx_next(all)) {
        free(total->name);
        free(total);
    }
    zlistx_destroy(&all);
}

enum { SHARED_COLUMNS = 2 + STAT_VALUE_COUNT };

static void pack_stats(engine_t *engine, buffer_t *out, const total_t *total)
{
    const host_t *owner = host_owning(engine, slice_of(total->name));
    pack_text_column(out, "owner", host_label(engine, owner));
    for (size_t i = 0; i < STAT_VALUE_COUNT; i++) {
        pack_text(out, columns[i]);
        /* Only the owner knows these. */
        if (owner && !total->is_served && i != FORWARDING && i != OLDEST_AGE)
            pack_nil(out);
        else if (i == PAUSED)
            pack_bool(out, total->stats[i] > 0);
        else
            pack_uint(out, total->stats[i]);
    }
    pack_text(out, "reachable");
    pack_bool(out, !owner || owner->client);
}

static void reply_queues(scatter_gather_t *gather)
{
    engine_t *engine = gather->engine;
    zhashx_t *totals = add_up(gather);
    for (void *owner = zhashx_first(engine->hosts->owners); owner; owner = zhashx_next(engine->hosts->owners))
        total_open(totals, slice_of(zhashx_cursor(engine->hosts->owners)));
    total_t **sorted = (total_t **)must_have(calloc(zhashx_size(totals) + 1, sizeof(void *)));
    size_t count = 0;
    for (total_t *total = zhashx_first(totals); total; total = zhashx_next(totals))
        if (name_is_queue(slice_of(total->name)))
            sorted[count++] = total;
    qsort((void *)sorted, count, sizeof(void *), compare_totals);
    buffer_t *out = reply_now(engine, gather->reply_to, 1);
    pack_array(out, count);
    for (size_t i = 0; i < count; i++) {
        pack_map(out, 2 + SHARED_COLUMNS);
        pack_text_column(out, "name", sorted[i]->name + NAME_PREFIX_SIZE);
        pack_stats(engine, out, sorted[i]);
        pack_text(out, "temporary");
        pack_bool(out, name_is_temporary(slice_of(sorted[i]->name)));
    }
    free((void *)sorted);
    totals_destroy(totals);
}

static void reply_subscriptions(scatter_gather_t *gather)
{
    static const char *const kinds[] = {"durable", "shared", "shared_durable"};
    engine_t *engine = gather->engine;
    zhashx_t *totals = add_up(gather);
    size_t count = 0;
    LIST_EACH (subscription_t, subscription, &engine->binding->subscriptions, link)
        count++;
    buffer_t *out = reply_now(engine, gather->reply_to, 1);
    pack_array(out, count);
    LIST_EACH (subscription_t, subscription, &engine->binding->subscriptions, link) {
        const definition_t *definition = &subscription->definition;
        pack_map(out, 6 + SHARED_COLUMNS);
        pack_text_column(out, "name", definition->key.name);
        pack_text_column(out, "client_id", definition->key.client_id);
        pack_text_column(out, "kind", kinds[definition->kind % COUNT_OF(kinds)]);
        pack_text(out, "topic");
        pack_str(out, name_bare(slice_of(definition->destination)));
        pack_text_column(out, "selector", definition->selector);
        pack_text(out, "user");
        pack_str(out, owner_name(definition->user));
        pack_stats(engine, out, total_open(totals, slice_of(subscription->name)));
    }
    totals_destroy(totals);
}

void stats_list(client_t *client, reply_address_t reply_to, slice_t fields, bool of_subscriptions)
{
    collect(client->engine,
            scatter_gather_new(client, reply_to, fields, of_subscriptions ? reply_subscriptions : reply_queues)->serial,
            0);
}

uint32_t engine_pack_status(engine_t *self, buffer_t *out)
{
    enum {
        QUEUES,
        SUBSCRIPTIONS,
        CONNECTIONS,
        CONSUMER_TOTAL,
        MESSAGES,
        BYTE_TOTAL,
        TO_FORWARD,
        CACHED,
        KEYS,
        UNCOMMITTED,
        PREPARED,
        COUNT
    };
    static const char *const names[COUNT] = {
        "queues",     "subscriptions", "connections", "consumers",         "messages", "bytes",
        "forwarding", "cache_bytes",   "key_bytes",   "uncommitted_bytes", "prepared"};
    uint64_t values[COUNT] = {[CACHED] = self->backlog->cached_bytes,
                              [KEYS] = self->key_bytes,
                              [UNCOMMITTED] =
                                  self->ingest->transaction_bytes + self->ingest->staging_areas.uncommitted_bytes,
                              [PREPARED] = xa_count_prepared(self)};
    poll_acks(self);
    LIST_EACH (queue_t, queue, &self->backlog->queues, link) {
        values[queue->subscription ? SUBSCRIPTIONS : QUEUES] += queue_is_serving(queue);
        values[queue_is_serving(queue) ? MESSAGES : TO_FORWARD] += queue->count;
        values[BYTE_TOTAL] += queue->bytes;
    }
    LIST_EACH (consumer_t, consumer, &self->delivery->consumers, link)
        values[CONSUMER_TOTAL] += !consumer->is_cancelled && !consumer->ops->is_remote;
    for (const client_t *client = zhashx_first(self->clients); client; client = zhashx_next(self->clients))
        values[CONNECTIONS] += client->connection && !client->host;
    for (size_t i = 0; i < COUNT; i++)
        pack_uint_column(out, names[i], values[i]);
    pack_uint_column(out, "subscriptions_replaced", self->binding->subscription_counters.replaced);
    pack_uint_column(out, "discarded_by_replacing", self->binding->subscription_counters.discarded);
    pack_uint_column(out, "subscription_gaps", self->binding->subscription_counters.gaps);
    return COUNT + 3;
}
