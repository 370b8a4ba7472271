#include "queue/cluster/inbound.h"

#include "queue/backlog/queue.h"
#include "queue/binding/coverage.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/forward_link.h"
#include "queue/cluster/forward_trace.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/dispatch.h"
#include "queue/ingest/credit.h"
#include "queue/ingest/recent_pages.h"
#include "queue/ingest/recipients.h"

/* This describes the delayed batches that have arrived at one priority level. */
typedef struct {
    bool has_any;
    int64_t latest_born_ms; /* This is on this host's clock. */
    int64_t highest_offset_ms;
} delays_t;

typedef struct {
    host_t *host;
    uint64_t source;
    uint64_t marks[PRIORITY_COUNT];
    delays_t delays[PRIORITY_COUNT];
    engine_record_t record;
} inbound_t;

static inbound_t *inbound_open(host_t *host, uint64_t source)
{
    inbound_t *self = map_find_number(host->cluster.inbounds, source);
    if (self)
        return self;
    self = NEW(inbound_t);
    self->host = host;
    self->source = source;
    zhashx_insert(host->cluster.inbounds, &self->source, self);
    return self;
}

static record_key_t key_of(const inbound_t *self)
{
    return record_key("%s-%" PRIu64, uid_text(self->host->id).text, self->source);
}

static void inbound_destroy(inbound_t *self, bool from_store_too)
{
    if (from_store_too)
        write_batch_unset_record(self->host->engine, RECORD_INFLOW, slice_of(key_of(self).text));
    list_remove(&self->record.link);
    zhashx_delete(self->host->cluster.inbounds, &self->source);
    free(self);
}

void inbounds_destroy(host_t *host, bool from_store_too)
{
    for (inbound_t *inbound; (inbound = zhashx_first(host->cluster.inbounds));)
        inbound_destroy(inbound, from_store_too);
}

static void pack_marks(buffer_t *out, const inbound_t *self)
{
    pack_array(out, PRIORITY_COUNT);
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        pack_uint(out, self ? self->marks[i] : 0);
}

/* record = [host, source, [watermark...]] */
static void write_record(engine_record_t *record)
{
    inbound_t *self = CONTAINER_OF(record, inbound_t, record);
    buffer_t value = {0};
    pack_array(&value, 3);
    pack_uid(&value, self->host->id);
    pack_uint(&value, self->source);
    pack_marks(&value, self);
    write_batch_set_record(self->host->engine, RECORD_INFLOW, slice_of(key_of(self).text), &value, NEVER);
}

zjms_err_t inbound_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 3);
    host_t *host = host_open(engine, scan_uid(&scan));
    inbound_t *self = inbound_open(host, scan_uint(&scan));
    scan_fields(&scan, PRIORITY_COUNT);
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        self->marks[i] = scan_uint(&scan);
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of what host %s forwarded cannot be read", host->label)
                       : ZJMS_OK;
}

zjms_err_t handle_offer(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    slice_t name = scan_str(&command->fields);
    const inbound_t *self = map_find_number(client->host->cluster.inbounds, scan_uint(&command->fields));
    uint64_t target = scan_uint(&command->fields);
    uint64_t needed = scan_uint(&command->fields);
    bool is_paused = scan_more(&command->fields) && scan_bool(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    offer_reply_t offer_reply = forward_judge(engine, name, target);
    if (is_paused && offer_reply.answer == OFFER_OPEN)
        dispatch_set_paused(queue_find(engine, offer_reply.queue), true);
    uint64_t credit = offer_reply.answer == OFFER_OPEN
                          ? credit_grant(queue_find(engine, offer_reply.queue), client->serial, needed)
                          : 0;
    buffer_t *out = reply_when_synced(engine, reply_address_of(client, command), 5);
    pack_uint(out, offer_reply.answer);
    pack_uid(out, offer_reply.host);
    pack_uint(out, offer_reply.queue);
    pack_uint(out, credit);
    pack_marks(out, self);
    return ZJMS_OK;
}

/*
 * The clock offset falls as its estimate improves, and that must not make a batch due before an earlier one with the
 * same delay. So no delay starts before an earlier one of its priority level, unless it would at the highest offset
 * too.
 */
static int64_t offset_for(delays_t *self, const batch_t *batch, int64_t offset_ms)
{
    int64_t born_ms;
    int64_t behind_ms;
    if (batch->due_ms == BATCH_AT_ONCE || __builtin_add_overflow(batch->born_ms, offset_ms, &born_ms))
        return offset_ms;
    if (!self->has_any)
        *self = (delays_t){true, born_ms, offset_ms};
    self->highest_offset_ms = MAX(self->highest_offset_ms, offset_ms);
    self->latest_born_ms = MAX(self->latest_born_ms, born_ms);
    if (__builtin_sub_overflow(self->latest_born_ms, born_ms, &behind_ms))
        return offset_ms;
    return offset_ms + MIN(behind_ms, self->highest_offset_ms - offset_ms);
}

zjms_err_t handle_forward(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    uint64_t source = scan_uint(&command->fields);
    queue_t *target = queue_find(engine, scan_uint(&command->fields));
    uint64_t position = scan_uint_up_to(&command->fields, level_start(LEVEL_DELAYED) - 1);
    uint16_t mark = (uint16_t)scan_uint_up_to(&command->fields, MARK_MAX);
    batch_t batch;
    bool is_held = batch_scan(&command->fields, &batch) && scan_more(&command->fields);
    unacked_location_t location = is_held ? unacked_location_scan(&command->fields) : (unacked_location_t){0};
    if (command->fields.failed || (target && target->role == ROLE_PROXY))
        return error_malformed();
    /* The watermark does not move, so the sender keeps the messages for its next target. */
    if (!target)
        return ZJMS_OK;
    inbound_t *self = inbound_open(client->host, source);
    uint64_t *next = &self->marks[position_level(position)];
    if (position < *next)
        return ZJMS_OK;
    batch_shift_clock(&batch,
                      offset_for(&self->delays[position_level(position)], &batch, client->host->clock.offset_ms));
    page_t *page = mark == 0 && !is_held ? recent_pages_open(target, &batch) : page_new(&batch, mark);
    if (!page)
        return error_malformed();
    *next = position + batch.count;
    write_batch_touch_record(engine, &self->record, write_record);
    /* Messages sent within credit are accepted, even if the queue has since filled up or lost the ownership. */
    credit_use(target, client->serial, batch.messages.size);
    target->counters.enqueued += batch.count;
    /*
     * Even non-persistent messages wait until the watermark is synced. Otherwise a restart could have them forwarded
     * and delivered again.
     */
    page = coverage_note_arrival(target, client->host, page);
    if (is_held)
        unacked_import_add(target, page, client->host->id, source, position, location);
    else
        recipients_append(target, page, true);
    trace_note_source(target, client->host->id, source);
    forwarder_note_inbound(target);
    return ZJMS_OK;
}

zjms_err_t handle_forget(client_t *client, command_t *command)
{
    inbound_t *self = map_find_number(client->host->cluster.inbounds, scan_uint(&command->fields));
    if (self)
        inbound_destroy(self, true);
    return ZJMS_OK;
}
