#include "queue/cluster/unacked_import.h"

#include "queue/backlog/backlog.h"
#include "queue/cluster/proxy_consumer.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/cluster/state.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/redelivery.h"

typedef struct {
    delivery_range_t delivery_range;
    uint64_t source_position;
    unacked_location_t location;
} hold_t;

/* This is all the messages that a queue has as held from one source. */
typedef struct {
    queue_t *queue;
    list_t link;
    engine_record_t record;
    uid128_t host;
    uint64_t source;
    deque_t holds; /* These are in order of position, which is the same here as in the source. */
} unacked_import_t;

/* These are held messages that this host is expected to have. */
typedef struct {
    unacked_location_t location;
    uint64_t count;
} expected_unacked_t;

void unacked_location_pack(buffer_t *out, const unacked_location_t *self)
{
    pack_array(out, 4);
    pack_uid(out, self->holder);
    pack_uid(out, self->owner);
    pack_uint(out, self->queue);
    pack_uint(out, self->position);
}

unacked_location_t unacked_location_scan(scan_t *scan)
{
    uint32_t unknown_fields = scan_fields(scan, 4);
    unacked_location_t self = {.holder = scan_uid(scan)};
    self.owner = scan_uid(scan);
    self.queue = scan_uint(scan);
    self.position = scan_uint_up_to(scan, level_start(LEVEL_DELAYED) - 1);
    scan_skip(scan, unknown_fields);
    return self;
}

static bool unacked_location_continues(const unacked_location_t *self, uint64_t count, const unacked_location_t *next)
{
    return uid_equals(self->holder, next->holder) && uid_equals(self->owner, next->owner) &&
           self->queue == next->queue && self->position + count == next->position;
}

static hold_t *hold_at(const deque_t *holds, uint32_t index)
{
    return DEQUE_AT(hold_t, holds, index);
}

static uint64_t end_at(const deque_t *holds, uint32_t index)
{
    return delivery_range_end(&hold_at(holds, index)->delivery_range);
}

static uint64_t source_end_at(const deque_t *holds, uint32_t index)
{
    return hold_at(holds, index)->source_position + hold_at(holds, index)->delivery_range.count;
}

/* Split off the first `count` messages. */
static hold_t hold_split(hold_t *self, uint64_t count)
{
    hold_t front = *self;
    front.delivery_range = delivery_range_split(&self->delivery_range, (uint32_t)count);
    self->source_position += count;
    self->location.position += count;
    return front;
}

static unacked_location_t unacked_location_at(const queue_t *queue, uint64_t position)
{
    LIST_EACH (unacked_import_t, self, &queue->cluster->unacked_imports, link) {
        uint32_t index = deque_first_ending_after(&self->holds, position, end_at);
        if (index == self->holds.count || hold_at(&self->holds, index)->delivery_range.position > position)
            continue;
        hold_t hold = *hold_at(&self->holds, index);
        hold_split(&hold, position - hold.delivery_range.position);
        return hold.location;
    }
    uid128_t here = queue->engine->config.host;
    const host_t *holder_host = loans_holder(queue, position);
    return (unacked_location_t){holder_host ? holder_host->id : here, here, queue->number, position};
}

unacked_location_t unacked_location_of(const queue_t *queue, page_slice_t *slice)
{
    uint64_t position = page_slice_position(*slice);
    unacked_location_t first = unacked_location_at(queue, position);
    for (uint32_t count = 1; count < slice->count; count++) {
        unacked_location_t next = unacked_location_at(queue, position + count);
        if (!unacked_location_continues(&first, count, &next))
            slice->count = count;
    }
    return first;
}

static unacked_import_t *unacked_import_find(const queue_t *queue, uid128_t host, uint64_t source)
{
    LIST_EACH (unacked_import_t, self, &queue->cluster->unacked_imports, link)
        if (self->source == source && uid_equals(self->host, host))
            return self;
    return NULL;
}

static unacked_import_t *unacked_import_open(queue_t *queue, uid128_t host, uint64_t source)
{
    unacked_import_t *self = unacked_import_find(queue, host, source);
    if (self)
        return self;
    self = NEW(unacked_import_t);
    *self = (unacked_import_t){.queue = queue, .host = host, .source = source};
    list_append(&queue->cluster->unacked_imports, &self->link);
    return self;
}

static void key_of(const unacked_import_t *self, buffer_t *key)
{
    pack_uint(key, self->queue->number);
    pack_uid(key, self->host);
    pack_uint(key, self->source);
}

static void unacked_import_destroy(unacked_import_t *self, bool from_store_too)
{
    buffer_t key = {0};
    key_of(self, &key);
    if (from_store_too)
        write_batch_unset_record(self->queue->engine, RECORD_INHERITANCE, buffer_slice(&key));
    buffer_free(&key);
    deque_free(&self->holds);
    list_remove(&self->record.link);
    list_remove(&self->link);
    free(self);
}

void unacked_imports_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (unacked_import_t, self, &queue->cluster->unacked_imports, link)
        unacked_import_destroy(self, from_store_too);
}

/* record = [queue, host, source, [[delivery range, source position, location]...]] */
static void write_record(engine_record_t *record)
{
    unacked_import_t *self = CONTAINER_OF(record, unacked_import_t, record);
    buffer_t key = {0};
    buffer_t value = {0};
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->holds.count; i++)
        count += hold_at(&self->holds, i)->delivery_range.persistent;
    key_of(self, &key);
    pack_array(&value, 4);
    key_of(self, &value);
    pack_array(&value, count);
    for (uint32_t i = 0; i < self->holds.count; i++) {
        const hold_t *hold = hold_at(&self->holds, i);
        if (!hold->delivery_range.persistent)
            continue;
        pack_array(&value, 3);
        delivery_range_pack(&value, &hold->delivery_range);
        pack_uint(&value, hold->source_position);
        unacked_location_pack(&value, &hold->location);
    }
    if (count > 0)
        write_batch_set_record(self->queue->engine, RECORD_INHERITANCE, buffer_slice(&key), &value, NEVER);
    else
        write_batch_unset_record(self->queue->engine, RECORD_INHERITANCE, buffer_slice(&key));
    buffer_free(&key);
    buffer_free(&value);
}

static void note_change(unacked_import_t *self)
{
    self->queue->cluster->has_unacked_location_news = true;
    queue_wake(self->queue);
    if (self->holds.count == 0)
        unacked_import_destroy(self, true);
    else
        write_batch_touch_record(self->queue->engine, &self->record, write_record);
}

static void add_hold(unacked_import_t *self, hold_t hold)
{
    uint32_t index = deque_first_ending_after(&self->holds, hold.delivery_range.position, end_at);
    hold_t *before = index > 0 ? hold_at(&self->holds, index - 1) : NULL;
    delivery_range_hold_restored(self->queue->engine, &hold.delivery_range);
    if (before && delivery_range_continues(&before->delivery_range, &hold.delivery_range) &&
        source_end_at(&self->holds, index - 1) == hold.source_position &&
        unacked_location_continues(&before->location, before->delivery_range.count, &hold.location)) {
        before->delivery_range.count += hold.delivery_range.count;
        before->delivery_range.expires_ms = MIN(before->delivery_range.expires_ms, hold.delivery_range.expires_ms);
    } else {
        *DEQUE_INSERT(hold_t, &self->holds, index) = hold;
    }
}

zjms_err_t unacked_import_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 4);
    queue_t *queue = queue_find(engine, scan_uint(&scan));
    uid128_t host = scan_uid(&scan);
    uint64_t source = scan_uint(&scan);
    for (uint32_t count = scan_array(&scan); count > 0 && queue && !scan.failed; count--) {
        uint32_t unknown_fields = scan_fields(&scan, 3);
        hold_t hold = {.delivery_range = delivery_range_scan(&scan)};
        hold.source_position = scan_uint(&scan);
        hold.location = unacked_location_scan(&scan);
        scan_skip(&scan, unknown_fields);
        add_hold(unacked_import_open(queue, host, source), hold);
    }
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of a moved queue's held messages cannot be read")
                       : ZJMS_OK;
}

void unacked_import_add(queue_t *queue, page_t *page, uid128_t host, uint64_t source, uint64_t position,
                        unacked_location_t location)
{
    /* It was delivered, so it was already due. This puts the page in its priority level and keeps it cached for now. */
    page->batch.due_ms = BATCH_AT_ONCE;
    backlog_append(queue, page, true);
    hold_t hold = {delivery_range_of(queue, (page_slice_t){page, 0, page->batch.count}), position, location};
    hold.delivery_range.group = page_group(page, 0);
    unacked_import_t *self = unacked_import_open(queue, host, source);
    add_hold(self, hold);
    note_change(self);
}

static void end_hold(queue_t *queue, delivery_range_t range, uint16_t mark)
{
    if (mark == MARK_GONE) {
        delivery_range_settle(queue->engine, &range);
        return;
    }
    /* Any redelivery delay has already passed on the former owner. */
    range.delivery_count = mark;
    if (mark > 0)
        delivery_range_retry(queue->engine, &range, 0);
    else
        delivery_range_give_back(queue->engine, &range);
}

static void resolve(unacked_import_t *self, range_t range, uint16_t mark)
{
    deque_t *holds = &self->holds;
    uint32_t index = deque_first_ending_after(holds, range.from, source_end_at);
    while (index < holds->count && hold_at(holds, index)->source_position < range.to) {
        hold_t *hold = hold_at(holds, index);
        if (hold->source_position < range.from) {
            hold_t kept = hold_split(hold, range.from - hold->source_position);
            *DEQUE_INSERT(hold_t, holds, index++) = kept;
            continue;
        }
        hold_t ended = hold_split(hold, MIN(hold->delivery_range.count, range.to - hold->source_position));
        if (hold->delivery_range.count == 0)
            DEQUE_ERASE(hold_t, holds, index, 1);
        end_hold(self->queue, ended.delivery_range, mark);
    }
    note_change(self);
}

void unacked_imports_resolve(engine_t *engine, uid128_t host, uint64_t source, range_t range, uint16_t mark)
{
    LIST_EACH (queue_t, queue, &engine->backlog->queues, link) {
        unacked_import_t *self = unacked_import_find(queue, host, source);
        if (self && range.from < range.to)
            resolve(self, range, mark);
    }
}

/* Return the source's positions from the first to the last of these messages that are held. */
static range_t source_span(const unacked_import_t *self, range_t positions)
{
    range_t span = {UINT64_MAX, 0};
    for (uint32_t i = deque_first_ending_after(&self->holds, positions.from, end_at);
         i < self->holds.count && hold_at(&self->holds, i)->delivery_range.position < positions.to; i++) {
        const hold_t *hold = hold_at(&self->holds, i);
        uint64_t first = hold->delivery_range.position;
        span.from = MIN(span.from, hold->source_position + less_or_zero(positions.from, first));
        span.to = hold->source_position + MIN(hold->delivery_range.count, positions.to - first);
    }
    return span;
}

void unacked_imports_overrule(engine_t *engine, const delivery_range_t *range)
{
    queue_t *queue = queue_find(engine, range->queue);
    if (!queue)
        return;
    LIST_EACH (unacked_import_t, self, &queue->cluster->unacked_imports, link) {
        range_t span = source_span(self, (range_t){range->position, delivery_range_end(range)});
        if (span.from < span.to)
            resolve(self, span, 0);
    }
}

zjms_err_t handle_resolve(client_t *client, command_t *command)
{
    uint64_t source = scan_uint(&command->fields);
    range_t range = {.from = scan_uint(&command->fields)};
    range.to = scan_uint(&command->fields);
    uint16_t mark = (uint16_t)scan_uint_up_to(&command->fields, MARK_GONE);
    if (command->fields.failed)
        return error_malformed();
    unacked_imports_resolve(client->engine, client->host->id, source, range, mark);
    return ZJMS_OK;
}

static void each_from(host_t *host, void (*visit)(unacked_import_t *self, host_t *host))
{
    LIST_EACH (queue_t, queue, &host->engine->backlog->queues, link)
        LIST_EACH (unacked_import_t, self, &queue->cluster->unacked_imports, link)
            if (uid_equals(self->host, host->id))
                visit(self, host);
}

/* This waits for the sync, as a reply to an offer does, and so stays ahead of any such reply. */
static void tell_source(unacked_import_t *self, host_t *host)
{
    buffer_t *out = client_outbox_when_synced(host->engine, host->client->serial);
    for (uint32_t i = 0; i < self->holds.count; i++) {
        command_pack(out, HOST_INHERITED, 0, 3);
        pack_uint(out, self->source);
        pack_uint(out, hold_at(&self->holds, i)->source_position);
        pack_uint(out, source_end_at(&self->holds, i));
    }
}

void unacked_imports_note_link(host_t *host)
{
    each_from(host, tell_source);
}

static void reclaim(unacked_import_t *self, host_t *host)
{
    for (uint32_t i = 0; i < self->holds.count; i++)
        delivery_range_retry(host->engine, &hold_at(&self->holds, i)->delivery_range, 0);
    deque_free(&self->holds);
    note_change(self);
}

void unacked_imports_reclaim(host_t *host)
{
    each_from(host, reclaim);
}

static void add_expected(deque_t *expected, expected_unacked_t entry)
{
    expected_unacked_t *last = expected->count > 0 ? DEQUE_AT(expected_unacked_t, expected, expected->count - 1) : NULL;
    if (last && unacked_location_continues(&last->location, last->count, &entry.location))
        last->count += entry.count;
    else
        *DEQUE_INSERT(expected_unacked_t, expected, expected->count) = entry;
}

static void tell_consumer(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    const client_t *client = consumer->connection->client;
    uid128_t holder = consumer->ops->is_remote ? client->host->id : engine->config.host;
    deque_t *expected = &consumer->cluster->expected;
    bool had_any = expected->count > 0;
    deque_free(expected);
    LIST_EACH (unacked_import_t, self, &consumer->queue->cluster->unacked_imports, link) {
        for (uint32_t i = 0; i < self->holds.count; i++) {
            const hold_t *hold = hold_at(&self->holds, i);
            if (uid_equals(hold->location.holder, holder))
                add_expected(expected, (expected_unacked_t){hold->location, hold->delivery_range.count});
        }
    }
    consumer->cluster->has_all_expected = false;
    dispatch_ready(consumer);
    if (!consumer->ops->is_remote || (!had_any && expected->count == 0))
        return;
    /* Wait for the sync, so that this keeps its order among the deliveries. */
    buffer_t *out = client_outbox_when_synced(engine, client->serial);
    command_pack(out, HOST_CUSTODY, 0, 2);
    pack_uint(out, consumer->number);
    pack_array(out, expected->count);
    for (uint32_t i = 0; i < expected->count; i++) {
        pack_array(out, 2);
        unacked_location_pack(out, &DEQUE_AT(expected_unacked_t, expected, i)->location);
        pack_uint(out, DEQUE_AT(expected_unacked_t, expected, i)->count);
    }
}

void unacked_imports_tell_consumers(queue_t *queue)
{
    if (!queue->cluster->has_unacked_location_news)
        return;
    queue->cluster->has_unacked_location_news = false;
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        tell_consumer(consumer);
}

zjms_err_t handle_unacked_location(client_t *client, command_t *command)
{
    scan_t *fields = &command->fields;
    consumer_t *consumer = map_find_number(client->host->cluster.proxies, scan_uint(fields));
    if (!consumer)
        return ZJMS_OK;
    deque_free(&consumer->cluster->expected);
    for (uint32_t count = scan_array(fields); count > 0 && !fields->failed; count--) {
        uint32_t unknown_fields = scan_fields(fields, 2);
        unacked_location_t location = unacked_location_scan(fields);
        add_expected(&consumer->cluster->expected,
                     (expected_unacked_t){location, scan_uint_up_to(fields, POSITION_COUNTER_MASK)});
        scan_skip(fields, unknown_fields);
    }
    consumer->cluster->has_all_expected = false;
    proxy_report(consumer);
    return fields->failed ? error_malformed() : ZJMS_OK;
}

/* Return whether this host still holds the messages, or has settled them and not yet been able to report that. */
static bool is_kept(engine_t *engine, const expected_unacked_t *entry)
{
    const unacked_location_t *location = &entry->location;
    range_t range = {location->position, location->position + entry->count};
    if (!uid_equals(location->owner, engine->config.host))
        return remote_ack_covers(host_open(engine, location->owner), location->queue, range);
    const queue_t *queue = queue_find(engine, location->queue);
    if (!queue)
        return false;
    LIST_EACH (redelivery_t, redelivery, &queue->delivery->redeliveries, link)
        if (redelivery->delivery_range.position < range.to &&
            range.from < delivery_range_end(&redelivery->delivery_range))
            return false;
    range_t busy = ranges_next(&queue->busy, range.from);
    return busy.from == range.from && busy.to >= range.to;
}

bool unacked_import_is_awaited_by(consumer_t *consumer)
{
    /* Only the consumer's own host can tell. */
    if (consumer->ops->is_remote || consumer->cluster->has_all_expected)
        return false;
    for (uint32_t i = 0; i < consumer->cluster->expected.count; i++)
        if (!is_kept(consumer->engine, DEQUE_AT(expected_unacked_t, &consumer->cluster->expected, i)))
            return true;
    consumer->cluster->has_all_expected = true;
    return false;
}
