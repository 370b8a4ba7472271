#include "queue/cluster/remote_ack.h"

#include "queue/cluster/state.h"
#include "queue/core/write_batch.h"

/* A debt that is clear and unused for this long is dropped, as the lender's queue may be long gone. */
enum { IDLE_MS = 60 * 1000 };

typedef struct debt {
    queue_t *queue;
    host_t *lender;
    list_t link;
    uint64_t number; /* the lender's */
    ranges_t settled;
    deque_t returned; /* spans whose return the lender has not confirmed */
    deque_t seen;     /* spans that a restart is to return, if they are still held */
    bool is_unsure;   /* a power cut may have lost the fate of some loans */
    bool was_used;
    alarm_t idle_alarm;
} debt_t;

static void drop_if_idle(alarm_t *alarm)
{
    debt_t *self = CONTAINER_OF(alarm, debt_t, idle_alarm);
    engine_t *engine = self->queue->engine;
    if (!self->was_used && debt_is_clear(self->queue) && self->lender->client) {
        queue_delete(self->queue);
        return;
    }
    self->was_used = false;
    alarm_set(&engine->alarms, alarm, engine->now_ms + IDLE_MS, drop_if_idle);
}

static void debt_new(queue_t *queue, uint64_t number)
{
    debt_t *self = queue->cluster->debt = NEW(debt_t);
    self->queue = queue;
    self->lender = host_open(queue->engine, queue->cluster->partner);
    self->number = number;
    list_append(&self->lender->cluster.debts, &self->link);
    zhashx_insert(self->lender->cluster.debts_by_number, &self->number, self);
    alarm_set(&queue->engine->alarms, &self->idle_alarm, queue->engine->now_ms + IDLE_MS, drop_if_idle);
}

queue_t *debt_open(host_t *lender, uint64_t number)
{
    debt_t *known = map_find_number(lender->cluster.debts_by_number, number);
    if (known) {
        known->was_used = true;
        return known->queue;
    }
    queue_t *queue = queue_new(lender->engine, slice_of("borrowed"), ROLE_BORROWED);
    queue->cluster->partner = lender->id;
    debt_new(queue, number);
    lender->cluster.newest_debt_write_batch = journal_hurry(lender->engine);
    return queue;
}

void debt_destroy(queue_t *queue)
{
    debt_t *self = queue->cluster->debt;
    if (!self)
        return;
    alarm_cancel(&queue->engine->alarms, &self->idle_alarm);
    list_remove(&self->link);
    zhashx_delete(self->lender->cluster.debts_by_number, &self->number);
    ranges_free(&self->settled);
    deque_free(&self->returned);
    deque_free(&self->seen);
    free(self);
    queue->cluster->debt = NULL;
}

void debts_forget(host_t *lender)
{
    LIST_EACH (debt_t, debt, &lender->cluster.debts, link)
        queue_delete(debt->queue);
}

bool debt_is_clear(const queue_t *queue)
{
    const debt_t *self = queue->cluster->debt;
    return !self || (queue->held == 0 && ranges_are_empty(&self->settled) && self->returned.count == 0);
}

bool debt_covers(const host_t *lender, uint64_t number, range_t range)
{
    const debt_t *self = map_find_number(lender->cluster.debts_by_number, number);
    while (self && range.from < range.to) {
        range_t busy = ranges_next(&self->queue->busy, range.from);
        range_t next = busy.from == range.from ? busy : ranges_next(&self->settled, range.from);
        if (next.from != range.from)
            break;
        range.from = next.to;
    }
    return range.from >= range.to;
}

static void forget_released(debt_t *self)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->seen.count; i++) {
        span_t span = *DEQUE_AT(span_t, &self->seen, i);
        if (ranges_next(&self->queue->busy, span.position).from < span_end(&span))
            *DEQUE_AT(span_t, &self->seen, count++) = span;
    }
    DEQUE_ERASE(span_t, &self->seen, count, self->seen.count - count);
}

/* debt = nil | [the lender's number for the queue, settled ranges, unsure, returned spans, seen spans] */
void debt_pack(buffer_t *out, const queue_t *queue)
{
    if (!queue->cluster->debt) {
        pack_nil(out);
        return;
    }
    pack_array(out, 5);
    pack_uint(out, queue->cluster->debt->number);
    ranges_pack(out, &queue->cluster->debt->settled);
    pack_bool(out, queue->cluster->debt->is_unsure);
    spans_pack(out, &queue->cluster->debt->returned);
    forget_released(queue->cluster->debt);
    spans_pack(out, &queue->cluster->debt->seen);
}

static void scan_returns(debt_t *self, scan_t *scan)
{
    for (uint32_t count = scan_array(scan); count > 0; count--) {
        span_t span = span_scan(scan);
        *DEQUE_INSERT(span_t, &self->returned, self->returned.count) = span;
    }
}

void debt_restore(queue_t *queue, scan_t *scan)
{
    if (scan_nil(scan)) {
        if (queue->role == ROLE_BORROWED)
            scan_fail(scan);
        return;
    }
    uint32_t unknown_fields = scan_fields(scan, 5);
    debt_new(queue, scan_uint(scan));
    ranges_scan(scan, &queue->cluster->debt->settled);
    queue->cluster->debt->is_unsure = scan_bool(scan) || queue->engine->config.delivery_logs_lost;
    scan_returns(queue->cluster->debt, scan);
    scan_returns(queue->cluster->debt, scan);
    scan_skip(scan, unknown_fields);
    if (queue->engine->config.delivery_logs_lost)
        queue_save(queue);
}

typedef struct {
uint64_t queue;
range_t range;
} ack_args_t;

static void settlement_confirmed(host_t *lender, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
    ack_args_t ack = ARGS_AS(ack_args_t, args);
queue_t *queue = queue_find(lender->engine, ack.queue);
if (err != ZJMS_OK || !queue) return;
ranges_remove(&queue->cluster->debt->settled, ack.range.from, ack.range.to);
    queue->cluster->debt->is_unsure = false;
    queue_save(queue);
}

static void repay(engine_t *engine, slice_t args)
{
    ack_args_t ack = ARGS_AS(ack_args_t, args);
const queue_t *queue = queue_find(engine, ack.queue);
    if (!queue || !queue->cluster->debt->lender->client)
        return;
    buffer_t *out = host_call(queue->cluster->debt->lender, HOST_REPAY, 3, settlement_confirmed, args);
    pack_uint(out, queue->cluster->debt->number);
    pack_uint(out, ack.range.from);
pack_uint(out, ack.range.to);
}

static void repay_when_synced(const queue_t *queue, range_t range)
{
    journal_then(queue->engine, repay, ARGS(ack_args_t, queue->number, range));
}

void debt_settle(queue_t *queue, const span_t *span)
{
    ranges_add(&queue->cluster->debt->settled, span->position, span_end(span));
    queue_save(queue);
    repay_when_synced(queue, (range_t){span->position, span_end(span)});
}

void debt_note_seen(queue_t *queue, const span_t *span)
{
    deque_t *seen = &queue->cluster->debt->seen;
    *DEQUE_INSERT(span_t, seen, seen->count) = *span;
    queue_save(queue);
}

/* The lender answers in order, so the answer is for the oldest. */
static void return_confirmed(host_t *lender, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
    queue_t *queue = queue_find(lender->engine, ARGS_AS(uint64_t, args));
    if (err != ZJMS_OK || !queue || queue->cluster->debt->returned.count == 0)
        return;
    DEQUE_ERASE(span_t, &queue->cluster->debt->returned, 0, 1);
    queue_save(queue);
}

void debt_return(queue_t *queue, const span_t *span, int64_t delay_ms)
{
    debt_t *self = queue->cluster->debt;
    *DEQUE_INSERT(span_t, &self->returned, self->returned.count) = *span;
    queue_save(queue);
    if (!self->lender->client)
        return;
    buffer_t *out = host_call(self->lender, HOST_RETURN, 5, return_confirmed, ARGS(uint64_t, queue->number));
    pack_uint(out, self->number);
    pack_uint(out, span->position);
    pack_uint(out, span_end(span));
    pack_uint(out, span->delivery_count);
    pack_int(out, delay_ms);
}

void debt_tell_holding(host_t *lender, uint64_t consumer, const span_t *span)
{
    const queue_t *queue = queue_find(lender->engine, span->queue);
    if (!queue || !queue->cluster->debt || queue->cluster->debt->lender != lender)
        return;
    buffer_t *out = host_send(lender, HOST_HOLDING, 4);
    pack_uint(out, consumer);
    pack_uint(out, queue->cluster->debt->number);
    pack_uint(out, span->position);
    pack_uint(out, span_end(span));
}

/* An old ledger also tells of messages that were since committed or prepared, and those are `kept`. */
static void repeat_returns(debt_t *self, const ranges_t *kept)
{
    deque_t returned = self->returned;
    self->returned = (deque_t){0};
    for (uint32_t i = 0; i < returned.count; i++) {
        for (span_t span = *DEQUE_AT(span_t, &returned, i); span.count > 0;) {
            range_t next = ranges_next(kept, span.position);
            bool is_kept = next.from == span.position;
            span_t part = span_split(&span, (uint32_t)MIN(span.count, (is_kept ? next.to : next.from) - span.position));
            if (!is_kept)
                debt_return(self->queue, &part, DELAY_OF_QUEUE);
        }
    }
    deque_free(&returned);
}

void debts_reconcile(host_t *lender)
{
    buffer_t holdings = {0};
    size_t count = 0;
    bool is_unsure = false;
    LIST_EACH (debt_t, self, &lender->cluster.debts, link) {
        ranges_t kept = {0};
        ranges_add_all(&kept, &self->queue->busy);
        ranges_add_all(&kept, &self->settled);
        repeat_returns(self, &kept);
        for (uint32_t i = 0; i < ranges_count(&self->settled); i++)
            repay_when_synced(self->queue, ranges_at(&self->settled, i));
        pack_array(&holdings, 2);
        pack_uint(&holdings, self->number);
        ranges_pack(&holdings, &kept);
        ranges_free(&kept);
        count++;
        is_unsure = is_unsure || self->is_unsure;
    }
    buffer_t *out = host_send(lender, HOST_RECONCILE, 2);
    pack_bool(out, is_unsure);
    pack_array(out, count);
    buffer_append(out, holdings.data, holdings.size);
    buffer_free(&holdings);
}
