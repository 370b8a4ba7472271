#include "queue/cluster/inbound.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/queue.h"
#include "queue/binding/coverage.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/forward_link.h"
#include "queue/cluster/forward_trace.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"
#include "queue/ingest/credit.h"

/* Of the delayed runs that have come in one lane. */
typedef struct {
    bool has_any;
    int64_t latest_born_ms; /* on this host's clock */
    int64_t highest_offset_ms;
} delays_t;

typedef struct {
    host_t *host;
    uint64_t source;
    uint64_t marks[PRIORITY_COUNT];
    delays_t delays[PRIORITY_COUNT];
    record_t record;
} inflow_t;

static inflow_t *inflow_open(host_t *host, uint64_t source)
{
    inflow_t *self = map_find_number(host->cluster.inflows, source);
    if (self)
        return self;
    self = NEW(inflow_t);
    self->host = host;
    self->source = source;
    zhashx_insert(host->cluster.inflows, &self->source, self);
    return self;
}

static record_key_t key_of(const inflow_t *self)
{
    return record_key("%s-%" PRIu64, uid_text(self->host->id).text, self->source);
}

static void inflow_destroy(inflow_t *self, bool from_store_too)
{
    if (from_store_too)
        journal_unset(self->host->engine, RECORD_INFLOW, slice_of(key_of(self).text));
    list_remove(&self->record.link);
    zhashx_delete(self->host->cluster.inflows, &self->source);
    free(self);
}

void inflows_destroy(host_t *host, bool from_store_too)
{
    for (inflow_t *inflow; (inflow = zhashx_first(host->cluster.inflows));)
        inflow_destroy(inflow, from_store_too);
}

static void pack_marks(buffer_t *out, const inflow_t *self)
{
    pack_array(out, PRIORITY_COUNT);
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        pack_uint(out, self ? self->marks[i] : 0);
}

/* record = [host, source, [mark...]] */
static void write_record(record_t *record)
{
    inflow_t *self = CONTAINER_OF(record, inflow_t, record);
    buffer_t value = {0};
    pack_array(&value, 3);
    pack_uid(&value, self->host->id);
    pack_uint(&value, self->source);
    pack_marks(&value, self);
    journal_set(self->host->engine, RECORD_INFLOW, slice_of(key_of(self).text), &value, NEVER);
}

zjms_err_t inflow_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 3);
    host_t *host = host_open(engine, scan_uid(&scan));
    inflow_t *self = inflow_open(host, scan_uint(&scan));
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
    const inflow_t *self = map_find_number(client->host->cluster.inflows, scan_uint(&command->fields));
    uint64_t target = scan_uint(&command->fields);
    uint64_t needed = scan_uint(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    verdict_t verdict = forward_judge(engine, name, target);
    uint64_t credit =
        verdict.answer == OFFER_OPEN ? room_grant(queue_find(engine, verdict.queue), client->serial, needed) : 0;
    buffer_t *out = reply_when_synced(engine, asker_of(client, command), 5);
    pack_uint(out, verdict.answer);
    pack_uid(out, verdict.host);
    pack_uint(out, verdict.queue);
    pack_uint(out, credit);
    pack_marks(out, self);
    return ZJMS_OK;
}

/*
 * The offset falls as it gets better, which must not let a run come due before an earlier one of the same delay. So no
 * delay begins before an earlier one of its lane, unless it would have done so at the highest offset too.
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
    custody_t custody = is_held ? custody_scan(&command->fields) : (custody_t){0};
    if (command->fields.failed || (target && target->role == ROLE_BORROWED))
        return error_malformed();
    /* The mark stays, so the sender keeps the messages for its next target. */
    if (!target)
        return ZJMS_OK;
    inflow_t *self = inflow_open(client->host, source);
    uint64_t *next = &self->marks[position_level(position)];
    if (position < *next)
        return ZJMS_OK;
    batch_shift_clock(&batch,
                      offset_for(&self->delays[position_level(position)], &batch, client->host->clock.offset_ms));
    page_t *page = page_new(&batch, mark);
    if (!page)
        return error_malformed();
    *next = position + batch.count;
    journal_touch(engine, &self->record, write_record);
    /* What was sent within credit is taken, even if the queue has since filled or lost the ownership. */
    room_use(target, client->serial, batch.messages.size);
    target->counters.enqueued += batch.count;
    /* Even what is not persistent waits for its mark, or a restart could have it forwarded and delivered again. */
    page = coverage_note_arrival(target, client->host, page);
    if (is_held)
        inheritance_add(target, page, client->host->id, source, position, custody);
    else
        backlog_append(target, page, true);
    trace_note_source(target, client->host->id, source);
    forwarder_note_inflow(target);
    return ZJMS_OK;
}

zjms_err_t handle_forget(client_t *client, command_t *command)
{
    inflow_t *self = map_find_number(client->host->cluster.inflows, scan_uint(&command->fields));
    if (self)
        inflow_destroy(self, true);
    return ZJMS_OK;
}
