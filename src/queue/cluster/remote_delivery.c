#include "queue/cluster/remote_delivery.h"

#include "queue/cluster/state.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/local_consumer.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"
#include "queue/delivery/settle.h"

/* A loan has a record for each block of this many positions, so that a change to a large one rewrites little. */
enum { BLOCK_SIZE = 2048 };
/* A loan takes a sync and a round trip, so a short window would hide how fast the consumer is. */
enum { REMOTE_WINDOW_MS = 200 };

/* All that one host has of one queue. */
typedef struct {
    queue_t *queue;
    host_t *host;
    list_t queue_link;
    list_t host_link;
    deque_t spans; /* by position */
    record_t record;
    ranges_t changed_blocks;
    bool has_whole_record; /* one for all its blocks, as in store format 1 */
    alarm_t alarm;
    ranges_t kept; /* while a reconciliation is read */
} loan_t;

typedef enum { FATE_SETTLED, FATE_SEEN, FATE_UNSEEN } fate_kind_t;

typedef struct {
    fate_kind_t kind;
    int64_t delay_ms;
    uint16_t delivery_count; /* unless 0, loans for later deliveries are left alone */
} fate_t;

static span_t *span_at(const loan_t *self, uint32_t index)
{
    return DEQUE_AT(span_t, &self->spans, index);
}

static uint64_t end_at(const deque_t *spans, uint32_t index)
{
    return span_end(DEQUE_AT(span_t, spans, index));
}

static uint32_t first_ending_after(const loan_t *self, uint64_t position)
{
    return deque_first_ending_after(&self->spans, position, end_at);
}

static loan_t *loan_find(const queue_t *queue, const host_t *host)
{
    if (!queue)
        return NULL;
    LIST_EACH (loan_t, loan, &queue->cluster->loans, queue_link)
        if (loan->host == host)
            return loan;
    return NULL;
}

static loan_t *loan_open(queue_t *queue, host_t *host)
{
    loan_t *self = loan_find(queue, host);
    if (self)
        return self;
    self = NEW(loan_t);
    self->queue = queue;
    self->host = host;
    list_append(&queue->cluster->loans, &self->queue_link);
    list_append(&host->cluster.loans, &self->host_link);
    return self;
}

/* record = [host, queue, spans, block] */
static void write_block(const loan_t *self, uint64_t block)
{
    engine_t *engine = self->queue->engine;
    record_key_t key = record_key("%s-%" PRIx64 "-%" PRIx64, uid_text(self->host->id).text, self->queue->number, block);
    uint64_t from = block * BLOCK_SIZE;
    deque_t spans = {0};
    for (uint32_t i = first_ending_after(self, from);
         i < self->spans.count && span_at(self, i)->position < from + BLOCK_SIZE; i++) {
        span_t span = *span_at(self, i);
        span_split(&span, (uint32_t)less_or_zero(from, span.position));
        span.count = (uint32_t)MIN(span.count, from + BLOCK_SIZE - span.position);
        if (span.persistent)
            *DEQUE_INSERT(span_t, &spans, spans.count) = span;
    }
    if (spans.count == 0) {
        journal_unset(engine, RECORD_LOAN, slice_of(key.text));
        return;
    }
    buffer_t value = {0};
    pack_array(&value, 4);
    pack_uid(&value, self->host->id);
    pack_uint(&value, self->queue->number);
    spans_pack(&value, &spans);
    pack_uint(&value, block);
    deque_free(&spans);
    journal_set(engine, RECORD_LOAN, slice_of(key.text), &value, NEVER);
}

static void add_changed_blocks(loan_t *self, const span_t *span)
{
    if (span->persistent)
        ranges_add(&self->changed_blocks, span->position / BLOCK_SIZE, (span_end(span) - 1) / BLOCK_SIZE + 1);
}

static void write_record(record_t *record)
{
    loan_t *self = CONTAINER_OF(record, loan_t, record);
    if (self->has_whole_record) {
        record_key_t key = record_key("%s-%" PRIu64, uid_text(self->host->id).text, self->queue->number);
        journal_unset(self->queue->engine, RECORD_LOAN, slice_of(key.text));
        for (uint32_t i = 0; i < self->spans.count; i++)
            add_changed_blocks(self, span_at(self, i));
        self->has_whole_record = false;
    }
    for (uint32_t i = 0; i < ranges_count(&self->changed_blocks); i++)
        for (range_t blocks = ranges_at(&self->changed_blocks, i); blocks.from < blocks.to; blocks.from++)
            write_block(self, blocks.from);
    ranges_free(&self->changed_blocks);
}

static void note_changed(loan_t *self, const span_t *span)
{
    add_changed_blocks(self, span);
    if (span->persistent)
        journal_touch(self->queue->engine, &self->record, write_record);
}

void loans_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (loan_t, self, &queue->cluster->loans, queue_link) {
        for (uint32_t i = 0; i < self->spans.count && from_store_too; i++)
            add_changed_blocks(self, span_at(self, i));
        deque_free(&self->spans);
        if (from_store_too)
            write_record(&self->record);
        ranges_free(&self->changed_blocks);
        alarm_cancel(&queue->engine->alarms, &self->alarm);
        list_remove(&self->record.link);
        list_remove(&self->queue_link);
        list_remove(&self->host_link);
        free(self);
    }
}

static void loan_add(loan_t *self, const span_t *span)
{
    uint32_t index = first_ending_after(self, span->position);
    span_t *before = index > 0 ? span_at(self, index - 1) : NULL;
    if (before && span_continues(before, span)) {
        before->count += span->count;
        before->expires_ms = MIN(before->expires_ms, span->expires_ms);
    } else {
        *DEQUE_INSERT(span_t, &self->spans, index) = *span;
    }
}

/* End the loan of whatever it has in the range. */
static void loan_end(loan_t *self, range_t range, fate_t fate)
{
    engine_t *engine = self->queue->engine;
    for (uint32_t index = first_ending_after(self, range.from);
         index < self->spans.count && span_at(self, index)->position < range.to && range.from < range.to;) {
        span_t *span = span_at(self, index);
        if (fate.delivery_count != 0 && span->delivery_count > fate.delivery_count) {
            index++;
            continue;
        }
        if (span->position < range.from) {
            span_t kept = span_split(span, (uint32_t)(range.from - span->position));
            *DEQUE_INSERT(span_t, &self->spans, index++) = kept;
            continue;
        }
        span_t ended = span_split(span, (uint32_t)MIN(span->count, range.to - span->position));
        if (span->count == 0)
            DEQUE_ERASE(span_t, &self->spans, index, 1);
        note_changed(self, &ended);
        if (fate.kind == FATE_SETTLED)
            span_settle(engine, &ended);
        else if (fate.kind == FATE_SEEN)
            span_retry(engine, &ended, fate.delay_ms);
        else
            span_give_back(engine, &ended);
    }
}

static void time_out(alarm_t *alarm)
{
    loan_end(CONTAINER_OF(alarm, loan_t, alarm), (range_t){0, UINT64_MAX}, (fate_t){.kind = FATE_SEEN});
}

static void watch_link(loan_t *self)
{
    engine_t *engine = self->queue->engine;
    int64_t timeout_ms = self->host->client ? ZJMS_FOREVER : self->queue->policy.loan_timeout_ms;
    alarm_set(&engine->alarms, &self->alarm, time_after(engine->now_ms, timeout_ms), time_out);
}

void loans_note_link(host_t *host)
{
    LIST_EACH (loan_t, loan, &host->cluster.loans, host_link)
        watch_link(loan);
}

void loans_reclaim(host_t *host)
{
    LIST_EACH (loan_t, loan, &host->cluster.loans, host_link)
        time_out(&loan->alarm);
}

zjms_err_t loans_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    bool is_whole = scan_fields(&scan, 3) == 0;
    host_t *host = host_open(engine, scan_uid(&scan));
    queue_t *queue = queue_find(engine, scan_uint(&scan));
    for (uint32_t count = scan_array(&scan); count > 0 && queue; count--) {
        span_t span = span_scan(&scan);
        span_hold_restored(engine, &span);
        loan_add(loan_open(queue, host), &span);
    }
    loan_t *self = loan_find(queue, host);
    if (self) {
        self->has_whole_record |= is_whole;
        watch_link(self);
    }
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of a loan to host %s cannot be read", host->label)
                       : ZJMS_OK;
}

void loans_overrule(engine_t *engine, const span_t *span)
{
    queue_t *queue = queue_find(engine, span->queue);
    if (!queue)
        return;
    LIST_EACH (loan_t, loan, &queue->cluster->loans, queue_link)
        loan_end(loan, (range_t){span->position, span_end(span)}, (fate_t){.kind = FATE_UNSEEN});
}

const host_t *loans_borrower(const queue_t *queue, uint64_t position)
{
    LIST_EACH (loan_t, loan, &queue->cluster->loans, queue_link) {
        uint32_t index = first_ending_after(loan, position);
        if (index < loan->spans.count && span_at(loan, index)->position <= position)
            return loan->host;
    }
    return NULL;
}

static void lend_send(consumer_t *consumer, const span_t *span, const batch_t *batch)
{
client_t *client = consumer->connection->client;
    loan_t *self = loan_open(consumer->queue, client->host);
    loan_add(self, span);
    note_changed(self, span);
    host_tell_clock(client->host);
    buffer_t *out = client_outbox_when_synced(consumer->engine, client->serial);
    command_pack(out, HOST_LEND, 0, 6);
    pack_uint(out, consumer->number);
    pack_uint(out, consumer->epoch);
    pack_uint(out, span->queue);
    pack_uint(out, span->position);
    pack_uint(out, span->delivery_count);
    batch_pack(out, batch);
}

static stretch_t lend_deliver(consumer_t *consumer, stretch_t stretch)
{
stretch = stretch_of_first_group(stretch);
span_t span = dispatch_hold(consumer, stretch);
batch_t batch = stretch_batch(stretch);
prefetch_add(consumer, &span);
lend_send(consumer, &span, &batch);
prefetch_watch(consumer);
return stretch;
}

/* Ask the consumer's host to give back what it has not delivered. */
static void lend_recall(consumer_t *consumer)
{
    host_t *host = consumer->connection->client->host;
    if (consumer->prefetched.count == 0 || consumer->is_recalling || !host->client)
        return;
    consumer_set_recalling(consumer, true);
    /* Ahead of the loans, it would find the consumer still waiting, and they would only be lent to it again. */
    buffer_t *out = client_outbox_when_synced(consumer->engine, host->client->serial);
    command_pack(out, HOST_RECALL, 0, 2);
    pack_uint(out, consumer->number);
    pack_uint(out, consumer->epoch);
}

/* Its prefetch stays on loan until its host says what became of it. */
static void lend_unbind(consumer_t *consumer)
{
(void)consumer;
}

const consumer_ops_t remote_consumer_ops = {
.is_remote = true,
.window_ms = REMOTE_WINDOW_MS,
.deliver = lend_deliver,
.recall = lend_recall,
.report = local_consumer_report,
.pull = pull_from_queue,
/* A loan leaves only after a sync, and the answer must follow it. */
.reply = reply_when_synced,
.is_bound = local_consumer_is_bound,
.unbind = lend_unbind,
};

void lend_take_back(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    consumer_set_recalling(consumer, false);
    while (consumer->prefetched.count > 0) {
        span_t span = prefetch_pop(consumer);
        loan_t *self = loan_find(queue_find(engine, span.queue), consumer->connection->client->host);
        if (self)
            loan_end(self, (range_t){span.position, span_end(&span)}, (fate_t){.kind = FATE_UNSEEN});
    }
}

zjms_err_t handle_report(client_t *client, command_t *command)
{
    consumer_t *consumer = consumer_find(client->connection, scan_uint(&command->fields));
    uint16_t epoch = (uint16_t)scan_uint_up_to(&command->fields, UINT16_MAX);
    uint64_t delivered = scan_uint(&command->fields);
    bool is_waiting = scan_bool(&command->fields);
    if (command->fields.failed || !consumer)
        return command->fields.failed ? error_malformed() : ZJMS_OK;
    bool has_progressed = delivered > consumer->delivered;
    prefetch_note_delivered(consumer, delivered);
    if (consumer_note_report(consumer, epoch, is_waiting)) {
        lend_take_back(consumer);
        /* Its own host reports when it next waits. */
        consumer_set_asleep(consumer, true);
        has_progressed = false;
    }
    if (is_waiting || has_progressed)
        prefetch_rouse(consumer);
    dispatch_ready(consumer);
    return ZJMS_OK;
}

static zjms_err_t end_range(client_t *client, command_t *command, fate_kind_t kind)
{
    scan_t *fields = &command->fields;
    loan_t *self = loan_find(queue_find(client->engine, scan_uint(fields)), client->host);
    range_t range = {.from = scan_uint(fields)};
    range.to = scan_uint(fields);
    fate_t fate = {.kind = kind};
    if (kind == FATE_SEEN) {
        fate.delivery_count = (uint16_t)scan_uint_up_to(fields, MARK_MAX);
        fate.delay_ms = delay_scan(fields);
    }
    if (fields->failed)
        return error_malformed();
    if (self)
        loan_end(self, range, fate);
    return confirm_when_synced(client, command);
}

zjms_err_t handle_repay(client_t *client, command_t *command)
{
    return end_range(client, command, FATE_SETTLED);
}

zjms_err_t handle_return(client_t *client, command_t *command)
{
    return end_range(client, command, FATE_SEEN);
}

zjms_err_t handle_holding(client_t *client, command_t *command)
{
    consumer_t *consumer = consumer_find(client->connection, scan_uint(&command->fields));
    const queue_t *queue = queue_find(client->engine, scan_uint(&command->fields));
    uint64_t from = scan_uint(&command->fields);
    uint64_t to = scan_uint(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    const loan_t *self = consumer && consumer->queue == queue ? loan_find(queue, client->host) : NULL;
    if (!self)
        return ZJMS_OK;
    for (uint32_t i = first_ending_after(self, from); i < self->spans.count && span_at(self, i)->position < to; i++)
        group_resume(consumer, span_at(self, i));
    return ZJMS_OK;
}

static void end_all_but_kept(loan_t *self, fate_t fate)
{
    for (uint64_t from = 0; from < UINT64_MAX;) {
        range_t kept = ranges_next(&self->kept, from);
        loan_end(self, (range_t){from, kept.from}, fate);
        from = kept.to;
    }
}

zjms_err_t handle_reconcile(client_t *client, command_t *command)
{
    scan_t *fields = &command->fields;
    fate_t fate = {.kind = scan_bool(fields) ? FATE_SEEN : FATE_UNSEEN};
    for (uint32_t count = scan_array(fields); count > 0; count--) {
        uint32_t unknown_fields = scan_fields(fields, 2);
        loan_t *self = loan_find(queue_find(client->engine, scan_uint(fields)), client->host);
        if (self)
            ranges_scan(fields, &self->kept);
        scan_skip(fields, unknown_fields + !self);
    }
    LIST_EACH (loan_t, self, &client->host->cluster.loans, host_link) {
        if (!fields->failed)
            end_all_but_kept(self, fate);
        ranges_free(&self->kept);
    }
    return fields->failed ? error_malformed() : ZJMS_OK;
}
