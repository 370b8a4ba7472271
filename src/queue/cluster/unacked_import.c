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
    span_t span;
    uint64_t source_position;
    custody_t custody;
} hold_t;

/* All that a queue has as held from one source. */
typedef struct {
    queue_t *queue;
    list_t link;
    record_t record;
    uid128_t host;
    uint64_t source;
    deque_t holds; /* by position, which is the same order here as in the source */
} inheritance_t;

/* Held messages that are thought to be with this host. */
typedef struct {
    custody_t custody;
    uint64_t count;
} charge_t;

void custody_pack(buffer_t *out, const custody_t *self)
{
    pack_array(out, 4);
    pack_uid(out, self->holder);
    pack_uid(out, self->owner);
    pack_uint(out, self->queue);
    pack_uint(out, self->position);
}

custody_t custody_scan(scan_t *scan)
{
    uint32_t unknown_fields = scan_fields(scan, 4);
    custody_t self = {.holder = scan_uid(scan)};
    self.owner = scan_uid(scan);
    self.queue = scan_uint(scan);
    self.position = scan_uint_up_to(scan, level_start(LEVEL_DELAYED) - 1);
    scan_skip(scan, unknown_fields);
    return self;
}

static bool custody_continues(const custody_t *self, uint64_t count, const custody_t *next)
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
    return span_end(&hold_at(holds, index)->span);
}

static uint64_t source_end_at(const deque_t *holds, uint32_t index)
{
    return hold_at(holds, index)->source_position + hold_at(holds, index)->span.count;
}

/* Split off the first `count`. */
static hold_t hold_split(hold_t *self, uint64_t count)
{
    hold_t front = *self;
    front.span = span_split(&self->span, (uint32_t)count);
    self->source_position += count;
    self->custody.position += count;
    return front;
}

static custody_t custody_at(const queue_t *queue, uint64_t position)
{
    LIST_EACH (inheritance_t, self, &queue->cluster->inheritances, link) {
        uint32_t index = deque_first_ending_after(&self->holds, position, end_at);
        if (index == self->holds.count || hold_at(&self->holds, index)->span.position > position)
            continue;
        hold_t hold = *hold_at(&self->holds, index);
        hold_split(&hold, position - hold.span.position);
        return hold.custody;
    }
    uid128_t here = queue->engine->config.host;
    const host_t *borrower = loans_borrower(queue, position);
    return (custody_t){borrower ? borrower->id : here, here, queue->number, position};
}

custody_t custody_of(const queue_t *queue, stretch_t *stretch)
{
    uint64_t position = stretch_position(*stretch);
    custody_t first = custody_at(queue, position);
    for (uint32_t count = 1; count < stretch->count; count++) {
        custody_t next = custody_at(queue, position + count);
        if (!custody_continues(&first, count, &next))
            stretch->count = count;
    }
    return first;
}

static inheritance_t *inheritance_find(const queue_t *queue, uid128_t host, uint64_t source)
{
    LIST_EACH (inheritance_t, self, &queue->cluster->inheritances, link)
        if (self->source == source && uid_equals(self->host, host))
            return self;
    return NULL;
}

static inheritance_t *inheritance_open(queue_t *queue, uid128_t host, uint64_t source)
{
    inheritance_t *self = inheritance_find(queue, host, source);
    if (self)
        return self;
    self = NEW(inheritance_t);
    *self = (inheritance_t){.queue = queue, .host = host, .source = source};
    list_append(&queue->cluster->inheritances, &self->link);
    return self;
}

static void key_of(const inheritance_t *self, buffer_t *key)
{
    pack_uint(key, self->queue->number);
    pack_uid(key, self->host);
    pack_uint(key, self->source);
}

static void inheritance_destroy(inheritance_t *self, bool from_store_too)
{
    buffer_t key = {0};
    key_of(self, &key);
    if (from_store_too)
        journal_unset(self->queue->engine, RECORD_INHERITANCE, buffer_slice(&key));
    buffer_free(&key);
    deque_free(&self->holds);
    list_remove(&self->record.link);
    list_remove(&self->link);
    free(self);
}

void inheritances_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (inheritance_t, self, &queue->cluster->inheritances, link)
        inheritance_destroy(self, from_store_too);
}

/* record = [queue, host, source, [[span, source position, custody]...]] */
static void write_record(record_t *record)
{
    inheritance_t *self = CONTAINER_OF(record, inheritance_t, record);
    buffer_t key = {0};
    buffer_t value = {0};
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->holds.count; i++)
        count += hold_at(&self->holds, i)->span.persistent;
    key_of(self, &key);
    pack_array(&value, 4);
    key_of(self, &value);
    pack_array(&value, count);
    for (uint32_t i = 0; i < self->holds.count; i++) {
        const hold_t *hold = hold_at(&self->holds, i);
        if (!hold->span.persistent)
            continue;
        pack_array(&value, 3);
        span_pack(&value, &hold->span);
        pack_uint(&value, hold->source_position);
        custody_pack(&value, &hold->custody);
    }
    if (count > 0)
        journal_set(self->queue->engine, RECORD_INHERITANCE, buffer_slice(&key), &value, NEVER);
    else
        journal_unset(self->queue->engine, RECORD_INHERITANCE, buffer_slice(&key));
    buffer_free(&key);
    buffer_free(&value);
}

static void note_change(inheritance_t *self)
{
    self->queue->cluster->has_custody_news = true;
    queue_wake(self->queue);
    if (self->holds.count == 0)
        inheritance_destroy(self, true);
    else
        journal_touch(self->queue->engine, &self->record, write_record);
}

static void add_hold(inheritance_t *self, hold_t hold)
{
    uint32_t index = deque_first_ending_after(&self->holds, hold.span.position, end_at);
    hold_t *before = index > 0 ? hold_at(&self->holds, index - 1) : NULL;
    span_hold_restored(self->queue->engine, &hold.span);
    if (before && span_continues(&before->span, &hold.span) &&
        source_end_at(&self->holds, index - 1) == hold.source_position &&
        custody_continues(&before->custody, before->span.count, &hold.custody)) {
        before->span.count += hold.span.count;
        before->span.expires_ms = MIN(before->span.expires_ms, hold.span.expires_ms);
    } else {
        *DEQUE_INSERT(hold_t, &self->holds, index) = hold;
    }
}

zjms_err_t inheritance_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 4);
    queue_t *queue = queue_find(engine, scan_uint(&scan));
    uid128_t host = scan_uid(&scan);
    uint64_t source = scan_uint(&scan);
    for (uint32_t count = scan_array(&scan); count > 0 && queue && !scan.failed; count--) {
        uint32_t unknown_fields = scan_fields(&scan, 3);
        hold_t hold = {.span = span_scan(&scan)};
        hold.source_position = scan_uint(&scan);
        hold.custody = custody_scan(&scan);
        scan_skip(&scan, unknown_fields);
        add_hold(inheritance_open(queue, host, source), hold);
    }
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of a moved queue's held messages cannot be read")
                       : ZJMS_OK;
}

void inheritance_add(queue_t *queue, page_t *page, uid128_t host, uint64_t source, uint64_t position, custody_t custody)
{
    /* It was delivered, so it was due. Thus the page goes to its priority's lane, and stays in memory for now. */
    page->batch.due_ms = BATCH_AT_ONCE;
    backlog_append(queue, page, true);
    hold_t hold = {span_of(queue, (stretch_t){page, 0, page->batch.count}), position, custody};
    hold.span.group = page_group(page, 0);
    inheritance_t *self = inheritance_open(queue, host, source);
    add_hold(self, hold);
    note_change(self);
}

static void end_hold(queue_t *queue, span_t span, uint16_t mark)
{
    if (mark == MARK_GONE) {
        span_settle(queue->engine, &span);
        return;
    }
    /* The former owner has waited out any redelivery delay. */
    span.delivery_count = mark;
    if (mark > 0)
        span_retry(queue->engine, &span, 0);
    else
        span_give_back(queue->engine, &span);
}

static void resolve(inheritance_t *self, range_t range, uint16_t mark)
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
        hold_t ended = hold_split(hold, MIN(hold->span.count, range.to - hold->source_position));
        if (hold->span.count == 0)
            DEQUE_ERASE(hold_t, holds, index, 1);
        end_hold(self->queue, ended.span, mark);
    }
    note_change(self);
}

void inheritances_resolve(engine_t *engine, uid128_t host, uint64_t source, range_t range, uint16_t mark)
{
    LIST_EACH (queue_t, queue, &engine->backlog->queues, link) {
        inheritance_t *self = inheritance_find(queue, host, source);
        if (self && range.from < range.to)
            resolve(self, range, mark);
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
    inheritances_resolve(client->engine, client->host->id, source, range, mark);
    return ZJMS_OK;
}

static void each_from(host_t *host, void (*visit)(inheritance_t *self, host_t *host))
{
    LIST_EACH (queue_t, queue, &host->engine->backlog->queues, link)
        LIST_EACH (inheritance_t, self, &queue->cluster->inheritances, link)
            if (uid_equals(self->host, host->id))
                visit(self, host);
}

/* This leaves ahead of any answer to an offer, and like that only once it is synced. */
static void tell_source(inheritance_t *self, host_t *host)
{
    buffer_t *out = client_outbox_when_synced(host->engine, host->client->serial);
    for (uint32_t i = 0; i < self->holds.count; i++) {
        command_pack(out, HOST_INHERITED, 0, 3);
        pack_uint(out, self->source);
        pack_uint(out, hold_at(&self->holds, i)->source_position);
        pack_uint(out, source_end_at(&self->holds, i));
    }
}

void inheritances_note_link(host_t *host)
{
    each_from(host, tell_source);
}

static void reclaim(inheritance_t *self, host_t *host)
{
    for (uint32_t i = 0; i < self->holds.count; i++)
        span_retry(host->engine, &hold_at(&self->holds, i)->span, 0);
    deque_free(&self->holds);
    note_change(self);
}

void inheritances_reclaim(host_t *host)
{
    each_from(host, reclaim);
}

static void add_charge(deque_t *charges, charge_t charge)
{
    charge_t *last = charges->count > 0 ? DEQUE_AT(charge_t, charges, charges->count - 1) : NULL;
    if (last && custody_continues(&last->custody, last->count, &charge.custody))
        last->count += charge.count;
    else
        *DEQUE_INSERT(charge_t, charges, charges->count) = charge;
}

static void tell_consumer(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    const client_t *client = consumer->connection->client;
    uid128_t holder = consumer->ops->is_remote ? client->host->id : engine->config.host;
    deque_t *charges = &consumer->cluster->charges;
    bool had_any = charges->count > 0;
    deque_free(charges);
    LIST_EACH (inheritance_t, self, &consumer->queue->cluster->inheritances, link) {
        for (uint32_t i = 0; i < self->holds.count; i++) {
            const hold_t *hold = hold_at(&self->holds, i);
            if (uid_equals(hold->custody.holder, holder))
                add_charge(charges, (charge_t){hold->custody, hold->span.count});
        }
    }
    consumer->cluster->has_its_charges = false;
    dispatch_ready(consumer);
    if (!consumer->ops->is_remote || (!had_any && charges->count == 0))
        return;
    /* It keeps its place among the loans. */
    buffer_t *out = client_outbox_when_synced(engine, client->serial);
    command_pack(out, HOST_CUSTODY, 0, 2);
    pack_uint(out, consumer->number);
    pack_array(out, charges->count);
    for (uint32_t i = 0; i < charges->count; i++) {
        pack_array(out, 2);
        custody_pack(out, &DEQUE_AT(charge_t, charges, i)->custody);
        pack_uint(out, DEQUE_AT(charge_t, charges, i)->count);
    }
}

void inheritances_tell_consumers(queue_t *queue)
{
    if (!queue->cluster->has_custody_news)
        return;
    queue->cluster->has_custody_news = false;
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        tell_consumer(consumer);
}

zjms_err_t handle_custody(client_t *client, command_t *command)
{
    scan_t *fields = &command->fields;
    consumer_t *consumer = map_find_number(client->host->cluster.borrowers, scan_uint(fields));
    if (!consumer)
        return ZJMS_OK;
    deque_free(&consumer->cluster->charges);
    for (uint32_t count = scan_array(fields); count > 0 && !fields->failed; count--) {
        uint32_t unknown_fields = scan_fields(fields, 2);
        custody_t custody = custody_scan(fields);
        add_charge(&consumer->cluster->charges, (charge_t){custody, scan_uint_up_to(fields, POSITION_COUNTER_MASK)});
        scan_skip(fields, unknown_fields);
    }
    consumer->cluster->has_its_charges = false;
    borrowing_report(consumer);
    return fields->failed ? error_malformed() : ZJMS_OK;
}

/* Whether this host still holds them, or has settled them and could not yet say so. */
static bool is_kept(engine_t *engine, const charge_t *charge)
{
    const custody_t *custody = &charge->custody;
    range_t range = {custody->position, custody->position + charge->count};
    if (!uid_equals(custody->owner, engine->config.host))
        return debt_covers(host_open(engine, custody->owner), custody->queue, range);
    const queue_t *queue = queue_find(engine, custody->queue);
    if (!queue)
        return false;
    LIST_EACH (rest_t, rest, &queue->delivery->rests, link)
        if (rest->span.position < range.to && range.from < span_end(&rest->span))
            return false;
    range_t busy = ranges_next(&queue->busy, range.from);
    return busy.from == range.from && busy.to >= range.to;
}

bool inheritance_is_awaited_by(consumer_t *consumer)
{
    /* Only its own host can tell. */
    if (consumer->ops->is_remote || consumer->cluster->has_its_charges)
        return false;
    for (uint32_t i = 0; i < consumer->cluster->charges.count; i++)
        if (!is_kept(consumer->engine, DEQUE_AT(charge_t, &consumer->cluster->charges, i)))
            return true;
    consumer->cluster->has_its_charges = true;
    return false;
}
