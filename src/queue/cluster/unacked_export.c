#include "queue/cluster/unacked_export.h"

#include "queue/backlog/queue_scan.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"

typedef enum { PHASE_IDLE, PHASE_TELLING, PHASE_UNCONFIRMED, PHASE_DISCARDING } phase_t;

/* This is all the messages of one queue that one host has as held. Outcomes are sent in rounds, one round at a time. */
typedef struct {
    queue_t *queue;
    list_t link;
    engine_record_t record;
    uid128_t host;
    ranges_t positions;
    ranges_t due;    /* These may have been released since the last round began. */
    ranges_t round;  /* These are the positions of this round. */
    ranges_t cursor; /* The present phase has yet to look at these. */
    phase_t phase;
    uint64_t serial; /* This identifies the round. */
} unacked_export_t;

static unacked_export_t *unacked_export_find(const queue_t *queue, uid128_t host)
{
    LIST_EACH (unacked_export_t, unacked_export, &queue->cluster->unacked_exports, link)
        if (uid_equals(unacked_export->host, host))
            return unacked_export;
    return NULL;
}

static unacked_export_t *unacked_export_open(queue_t *queue, uid128_t host)
{
    unacked_export_t *self = unacked_export_find(queue, host);
    if (self)
        return self;
    self = NEW(unacked_export_t);
    self->queue = queue;
    self->host = host;
    list_append(&queue->cluster->unacked_exports, &self->link);
    return self;
}

static record_key_t key_of(const unacked_export_t *self)
{
    return record_key("%s-%" PRIu64, uid_text(self->host).text, self->queue->number);
}

static void unacked_export_destroy(unacked_export_t *self, bool from_store_too)
{
    if (from_store_too)
        write_batch_unset_record(self->queue->engine, RECORD_TRANSFER, slice_of(key_of(self).text));
    ranges_t *sets[] = {&self->positions, &self->due, &self->round, &self->cursor};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        ranges_free(sets[i]);
    list_remove(&self->record.link);
    list_remove(&self->link);
    free(self);
}

void unacked_exports_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (unacked_export_t, unacked_export, &queue->cluster->unacked_exports, link)
        unacked_export_destroy(unacked_export, from_store_too);
}

/* record = [host, queue, ranges] */
static void write_record(engine_record_t *record)
{
    unacked_export_t *self = CONTAINER_OF(record, unacked_export_t, record);
    buffer_t value = {0};
    pack_array(&value, 3);
    pack_uid(&value, self->host);
    pack_uint(&value, self->queue->number);
    ranges_pack(&value, &self->positions);
    write_batch_set_record(self->queue->engine, RECORD_TRANSFER, slice_of(key_of(self).text), &value, NEVER);
}

zjms_err_t unacked_export_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 3);
    uid128_t host = scan_uid(&scan);
    queue_t *queue = queue_find(engine, scan_uint(&scan));
    if (queue) {
        unacked_export_t *self = unacked_export_open(queue, host);
        ranges_scan(&scan, &self->positions);
        ranges_add_all(&self->due, &self->positions);
    }
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of a moved queue's held messages cannot be read")
                       : ZJMS_OK;
}

void unacked_exports_add(queue_t *queue, uid128_t host, range_t range)
{
    if (range.from >= range.to)
        return;
    unacked_export_t *self = unacked_export_open(queue, host);
    ranges_add(&self->positions, range.from, range.to);
    ranges_add(&self->due, range.from, range.to);
    write_batch_touch_record(queue->engine, &self->record, write_record);
    queue_wake(queue);
}

range_t unacked_exports_next(const queue_t *queue, uint64_t from)
{
    range_t first = RANGE_NONE;
    LIST_EACH (unacked_export_t, unacked_export, &queue->cluster->unacked_exports, link) {
        range_t next = ranges_next(&unacked_export->positions, from);
        first = next.from < first.from ? next : first;
    }
    return first;
}

void unacked_exports_note_released(queue_t *queue, const delivery_range_t *range)
{
    LIST_EACH (unacked_export_t, unacked_export, &queue->cluster->unacked_exports, link)
        if (ranges_next(&unacked_export->positions, range->position).from < delivery_range_end(range))
            ranges_add(&unacked_export->due, range->position, delivery_range_end(range));
    queue_wake(queue);
}

void unacked_exports_note_link(queue_t *queue, const host_t *host)
{
    unacked_export_t *self = unacked_export_find(queue, host->id);
    if (!self || self->phase == PHASE_DISCARDING)
        return;
    ranges_add_all(&self->due, &self->round);
    ranges_free(&self->round);
    ranges_free(&self->cursor);
    self->phase = PHASE_IDLE;
}

void unacked_exports_take_back(queue_t *queue, uid128_t host, ranges_t *unscanned)
{
    unacked_export_t *self = unacked_export_find(queue, host);
    if (!self)
        return;
    ranges_add_all(unscanned, &self->positions);
    unacked_export_destroy(self, true);
}

static void begin_round(unacked_export_t *self)
{
    for (uint32_t i = 0; i < ranges_count(&self->due); i++) {
        range_t due = ranges_at(&self->due, i);
        for (range_t part; (part = ranges_next(&self->positions, due.from)).from < due.to; due.from = part.to) {
            range_t busy = ranges_next(&self->queue->busy, part.from);
            part.to = MIN(MIN(part.to, due.to), busy.from == part.from ? busy.to : busy.from);
            if (busy.from != part.from)
                ranges_add(&self->round, part.from, part.to);
        }
    }
    ranges_free(&self->due);
    ranges_add_all(&self->cursor, &self->round);
    self->serial = engine_serial(self->queue->engine);
    self->phase = ranges_are_empty(&self->round) ? PHASE_IDLE : PHASE_TELLING;
}

static void begin_discarding(unacked_export_t *self)
{
    ranges_add_all(&self->cursor, &self->round);
    self->phase = PHASE_DISCARDING;
    queue_wake(self->queue);
}

typedef struct {
    uint64_t queue;
    uid128_t host;
    uint64_t serial;
} round_args_t;

static unacked_export_t *find_unconfirmed(engine_t *engine, round_args_t round)
{
    const queue_t *queue = queue_find(engine, round.queue);
    unacked_export_t *self = queue ? unacked_export_find(queue, round.host) : NULL;
    return self && self->phase == PHASE_UNCONFIRMED && self->serial == round.serial ? self : NULL;
}

static void round_confirmed(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
    unacked_export_t *self = find_unconfirmed(host->engine, ARGS_AS(round_args_t, args));
    if (self && err == ZJMS_OK)
        begin_discarding(self);
}

static void ask_for_confirmation(engine_t *engine, slice_t args)
{
    const unacked_export_t *self = find_unconfirmed(engine, ARGS_AS(round_args_t, args));
    host_t *host = self ? host_open(engine, self->host) : NULL;
    if (!host || !host->client)
        return;
    host_call(host, VERB_SYNC, 0, round_confirmed, args);
}

/* Callers send this only after a sync, so that they never report an outcome that a crash here could undo. */
static void pack_resolve(buffer_t *out, uint64_t source, range_t range, uint16_t mark)
{
    command_pack(out, HOST_RESOLVE, 0, 4);
    pack_uint(out, source);
    pack_uint(out, range.from);
    pack_uint(out, range.to);
    pack_uint(out, mark);
}

/* `host` is NULL for this host. */
static void tell(const unacked_export_t *self, const host_t *host, range_t range, uint16_t mark)
{
    engine_t *engine = self->queue->engine;
    if (host)
        pack_resolve(client_outbox_when_synced(engine, host->client->serial), self->queue->number, range, mark);
    else
        unacked_imports_resolve(engine, self->host, self->queue->number, range, mark);
}

static void tell_dispositions(unacked_export_t *self, const host_t *host)
{
    static const queue_scan_t rules = {.on_busy = BUSY_SKIP, .most = BATCH_MAX_COUNT};
    page_slice_t found;
    queue_scan_result_t result;
    while ((result = queue_scan_next(self->queue, &self->cursor, &rules, &found)) == QUEUE_SCAN_FOUND) {
        delivery_range_t range = delivery_range_of(self->queue, found);
        queue_scan_pass(&self->cursor, found);
        tell(self, host, (range_t){range.position, delivery_range_end(&range)}, (uint16_t)(range.delivery_count - 1));
    }
    if (result != QUEUE_SCAN_ENDED)
        return;
    /* The receiver no longer treats the messages just returned as held, so this settles only the others. */
    for (uint32_t i = 0; i < ranges_count(&self->round); i++)
        tell(self, host, ranges_at(&self->round, i), MARK_GONE);
    if (!host) {
        begin_discarding(self);
        return;
    }
    self->phase = PHASE_UNCONFIRMED;
    on_sync(self->queue->engine, ask_for_confirmation,
            ARGS(round_args_t, self->queue->number, self->host, self->serial));
}

static void end_round(unacked_export_t *self)
{
    for (uint32_t i = 0; i < ranges_count(&self->round); i++)
        ranges_remove(&self->positions, ranges_at(&self->round, i).from, ranges_at(&self->round, i).to);
    ranges_free(&self->round);
    self->phase = PHASE_IDLE;
    queue_wake(self->queue);
    if (ranges_are_empty(&self->positions))
        unacked_export_destroy(self, true);
    else
        write_batch_touch_record(self->queue->engine, &self->record, write_record);
}

static void unacked_export_work(unacked_export_t *self)
{
    queue_t *queue = self->queue;
    engine_t *engine = queue->engine;
    const host_t *host = uid_equals(self->host, engine->config.host) ? NULL : host_open(engine, self->host);
    /*
     * A retired host that is no longer the partner had already passed the messages on, so these copies are not needed.
     */
    bool are_spare = host && host->is_retired && !uid_equals(queue->cluster->partner, host->id);
    if (self->phase == PHASE_IDLE && (!host || host->client || are_spare))
        begin_round(self);
    if (self->phase == PHASE_TELLING && are_spare)
        begin_discarding(self);
    if (self->phase == PHASE_TELLING && (!host || host->client))
        tell_dispositions(self, host);
    if (self->phase == PHASE_DISCARDING && forwarder_discard(queue, &self->cursor))
        end_round(self);
}

void unacked_exports_work(queue_t *queue)
{
    LIST_EACH (unacked_export_t, unacked_export, &queue->cluster->unacked_exports, link)
        unacked_export_work(unacked_export);
}

zjms_err_t handle_imported(client_t *client, command_t *command)
{
    uint64_t source = scan_uint(&command->fields);
    range_t range = {.from = scan_uint(&command->fields)};
    range.to = scan_uint_up_to(&command->fields, level_start(LEVEL_DELAYED));
    if (command->fields.failed)
        return error_malformed();
    queue_t *queue = queue_find(client->engine, source);
    /* A queue is deleted only when it is empty, so the messages were settled. */
    if (!queue)
        pack_resolve(client_outbox_when_synced(client->engine, client->serial), source, range, MARK_GONE);
    else if (queue->cluster->forwarder)
        unacked_exports_add(queue, client->host->id, range);
    return ZJMS_OK;
}
