#include "queue/cluster/unacked_export.h"

#include "queue/backlog/queue_scan.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"

typedef enum { PHASE_IDLE, PHASE_TELLING, PHASE_UNCONFIRMED, PHASE_DISCARDING } phase_t;

/* All of one queue that one host has as held. Fates are told in rounds, one at a time. */
typedef struct {
    queue_t *queue;
    list_t link;
    record_t record;
    uid128_t host;
    ranges_t positions;
    ranges_t due;    /* may have been released since the last round began */
    ranges_t round;  /* the positions of this round */
    ranges_t cursor; /* those that its phase has yet to look at */
    phase_t phase;
    uint64_t serial; /* of the round */
} transfer_t;

static transfer_t *transfer_find(const queue_t *queue, uid128_t host)
{
    LIST_EACH (transfer_t, transfer, &queue->cluster->transfers, link)
        if (uid_equals(transfer->host, host))
            return transfer;
    return NULL;
}

static transfer_t *transfer_open(queue_t *queue, uid128_t host)
{
    transfer_t *self = transfer_find(queue, host);
    if (self)
        return self;
    self = NEW(transfer_t);
    self->queue = queue;
    self->host = host;
    list_append(&queue->cluster->transfers, &self->link);
    return self;
}

static record_key_t key_of(const transfer_t *self)
{
    return record_key("%s-%" PRIu64, uid_text(self->host).text, self->queue->number);
}

static void transfer_destroy(transfer_t *self, bool from_store_too)
{
    if (from_store_too)
        journal_unset(self->queue->engine, RECORD_TRANSFER, slice_of(key_of(self).text));
    ranges_t *sets[] = {&self->positions, &self->due, &self->round, &self->cursor};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        ranges_free(sets[i]);
    list_remove(&self->record.link);
    list_remove(&self->link);
    free(self);
}

void transfers_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (transfer_t, transfer, &queue->cluster->transfers, link)
        transfer_destroy(transfer, from_store_too);
}

/* record = [host, queue, ranges] */
static void write_record(record_t *record)
{
    transfer_t *self = CONTAINER_OF(record, transfer_t, record);
    buffer_t value = {0};
    pack_array(&value, 3);
    pack_uid(&value, self->host);
    pack_uint(&value, self->queue->number);
    ranges_pack(&value, &self->positions);
    journal_set(self->queue->engine, RECORD_TRANSFER, slice_of(key_of(self).text), &value, NEVER);
}

zjms_err_t transfer_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 3);
    uid128_t host = scan_uid(&scan);
    queue_t *queue = queue_find(engine, scan_uint(&scan));
    if (queue) {
        transfer_t *self = transfer_open(queue, host);
        ranges_scan(&scan, &self->positions);
        ranges_add_all(&self->due, &self->positions);
    }
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of a moved queue's held messages cannot be read")
                       : ZJMS_OK;
}

void transfers_add(queue_t *queue, uid128_t host, range_t range)
{
    if (range.from >= range.to)
        return;
    transfer_t *self = transfer_open(queue, host);
    ranges_add(&self->positions, range.from, range.to);
    ranges_add(&self->due, range.from, range.to);
    journal_touch(queue->engine, &self->record, write_record);
    queue_wake(queue);
}

range_t transfers_next(const queue_t *queue, uint64_t from)
{
    range_t first = RANGE_NONE;
    LIST_EACH (transfer_t, transfer, &queue->cluster->transfers, link) {
        range_t next = ranges_next(&transfer->positions, from);
        first = next.from < first.from ? next : first;
    }
    return first;
}

void transfers_note_released(queue_t *queue, const span_t *span)
{
    LIST_EACH (transfer_t, transfer, &queue->cluster->transfers, link)
        if (ranges_next(&transfer->positions, span->position).from < span_end(span))
            ranges_add(&transfer->due, span->position, span_end(span));
    queue_wake(queue);
}

void transfers_note_link(queue_t *queue, const host_t *host)
{
    transfer_t *self = transfer_find(queue, host->id);
    if (!self || self->phase == PHASE_DISCARDING)
        return;
    ranges_add_all(&self->due, &self->round);
    ranges_free(&self->round);
    ranges_free(&self->cursor);
    self->phase = PHASE_IDLE;
}

void transfers_take_back(queue_t *queue, uid128_t host, ranges_t *places)
{
    transfer_t *self = transfer_find(queue, host);
    if (!self)
        return;
    ranges_add_all(places, &self->positions);
    transfer_destroy(self, true);
}

static void begin_round(transfer_t *self)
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

static void begin_discarding(transfer_t *self)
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

static transfer_t *find_unconfirmed(engine_t *engine, round_args_t round)
{
const queue_t *queue = queue_find(engine, round.queue);
transfer_t *self = queue ? transfer_find(queue, round.host) : NULL;
return self && self->phase == PHASE_UNCONFIRMED && self->serial == round.serial ? self : NULL;
}

static void round_confirmed(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
    transfer_t *self = find_unconfirmed(host->engine, ARGS_AS(round_args_t, args));
    if (self && err == ZJMS_OK)
        begin_discarding(self);
}

static void ask_for_confirmation(engine_t *engine, slice_t args)
{
    const transfer_t *self = find_unconfirmed(engine, ARGS_AS(round_args_t, args));
    host_t *host = self ? host_open(engine, self->host) : NULL;
    if (!host || !host->client)
        return;
    host_call(host, VERB_SYNC, 0, round_confirmed, args);
}

/* Nothing is said of a fate that a crash here could undo. */
static void pack_resolve(buffer_t *out, uint64_t source, range_t range, uint16_t mark)
{
    command_pack(out, HOST_RESOLVE, 0, 4);
    pack_uint(out, source);
    pack_uint(out, range.from);
    pack_uint(out, range.to);
    pack_uint(out, mark);
}

/* `host` is NULL for this one. */
static void tell(const transfer_t *self, const host_t *host, range_t range, uint16_t mark)
{
    engine_t *engine = self->queue->engine;
    if (host)
        pack_resolve(client_outbox_when_synced(engine, host->client->serial), self->queue->number, range, mark);
    else
        inheritances_resolve(engine, self->host, self->queue->number, range, mark);
}

static void tell_fates(transfer_t *self, const host_t *host)
{
    static const walk_t walk = {.on_busy = BUSY_SKIP, .most = BATCH_MAX_COUNT};
    stretch_t found;
    walk_result_t result;
    while ((result = walk_next(self->queue, &self->cursor, &walk, &found)) == WALK_FOUND) {
        span_t span = span_of(self->queue, found);
        walk_pass(&self->cursor, found);
        tell(self, host, (range_t){span.position, span_end(&span)}, (uint16_t)(span.delivery_count - 1));
    }
    if (result != WALK_ENDED)
        return;
    /* The receiver no longer has as held those that it was just told of, so this settles only the rest. */
    for (uint32_t i = 0; i < ranges_count(&self->round); i++)
        tell(self, host, ranges_at(&self->round, i), MARK_GONE);
    if (!host) {
        begin_discarding(self);
        return;
    }
    self->phase = PHASE_UNCONFIRMED;
    journal_then(self->queue->engine, ask_for_confirmation, ARGS(round_args_t, self->queue->number, self->host, self->serial));
}

static void end_round(transfer_t *self)
{
    for (uint32_t i = 0; i < ranges_count(&self->round); i++)
        ranges_remove(&self->positions, ranges_at(&self->round, i).from, ranges_at(&self->round, i).to);
    ranges_free(&self->round);
    self->phase = PHASE_IDLE;
    queue_wake(self->queue);
    if (ranges_are_empty(&self->positions))
        transfer_destroy(self, true);
    else
        journal_touch(self->queue->engine, &self->record, write_record);
}

static void transfer_work(transfer_t *self)
{
    queue_t *queue = self->queue;
    engine_t *engine = queue->engine;
    const host_t *host = uid_equals(self->host, engine->config.host) ? NULL : host_open(engine, self->host);
    /* A retired host that is no longer the partner had passed them on, so the copies here are spare. */
    bool are_spare = host && host->is_retired && !uid_equals(queue->cluster->partner, host->id);
    if (self->phase == PHASE_IDLE && (!host || host->client || are_spare))
        begin_round(self);
    if (self->phase == PHASE_TELLING && are_spare)
        begin_discarding(self);
    if (self->phase == PHASE_TELLING && (!host || host->client))
        tell_fates(self, host);
    if (self->phase == PHASE_DISCARDING && forwarder_discard(queue, &self->cursor))
        end_round(self);
}

void transfers_work(queue_t *queue)
{
    LIST_EACH (transfer_t, transfer, &queue->cluster->transfers, link)
        transfer_work(transfer);
}

zjms_err_t handle_inherited(client_t *client, command_t *command)
{
    uint64_t source = scan_uint(&command->fields);
    range_t range = {.from = scan_uint(&command->fields)};
    range.to = scan_uint_up_to(&command->fields, level_start(LEVEL_DELAYED));
    if (command->fields.failed)
        return error_malformed();
    queue_t *queue = queue_find(client->engine, source);
    /* A queue ends only once it is empty, so they were settled. */
    if (!queue)
        pack_resolve(client_outbox_when_synced(client->engine, client->serial), source, range, MARK_GONE);
    else if (queue->cluster->forwarder)
        transfers_add(queue, client->host->id, range);
    return ZJMS_OK;
}
