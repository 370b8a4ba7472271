#include "queue/cluster/remote_delivery.h"

#include "queue/backlog/failure_note.h"
#include "queue/cluster/state.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/local_consumer.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"
#include "queue/delivery/settle.h"

/* A loan has one record for each block of this many positions, so that a change to a large loan rewrites little. */
enum { BLOCK_SIZE = 2048 };
/* A remote delivery takes a sync and a round trip, so a short window would hide how fast the consumer is. */
enum { REMOTE_WINDOW_MS = 200 };

/* A loan is all the messages of one queue that one other host holds. */
typedef struct {
    queue_t *queue;
    host_t *host;
    list_t queue_link;
    list_t host_link;
    deque_t ranges; /* These are in order of position. */
    engine_record_t record;
    ranges_t changed_blocks;
    bool has_whole_record; /* One record covers all its blocks, as in store format 1. */
    engine_timer_t timer;
    ranges_t kept; /* This is used only while a HOST_RECONCILE is read. */
} loan_t;

typedef enum { DISPOSITION_SETTLED, DISPOSITION_SEEN, DISPOSITION_UNSEEN } disposition_kind_t;

typedef struct {
    disposition_kind_t kind;
    int64_t delay_ms;
    uint16_t delivery_count;           /* Unless this is 0, later deliveries of the same messages are not affected. */
    const delivery_failure_t *failure; /* This is about the first message, or is NULL. */
} disposition_t;

static delivery_range_t *range_at(const loan_t *self, uint32_t index)
{
    return DEQUE_AT(delivery_range_t, &self->ranges, index);
}

static uint64_t end_at(const deque_t *ranges, uint32_t index)
{
    return delivery_range_end(DEQUE_AT(delivery_range_t, ranges, index));
}

static uint32_t first_ending_after(const loan_t *self, uint64_t position)
{
    return deque_first_ending_after(&self->ranges, position, end_at);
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

/* record = [host, queue, delivery ranges, block] */
static void write_block(const loan_t *self, uint64_t block)
{
    engine_t *engine = self->queue->engine;
    record_key_t key = record_key("%s-%" PRIx64 "-%" PRIx64, uid_text(self->host->id).text, self->queue->number, block);
    uint64_t from = block * BLOCK_SIZE;
    deque_t ranges = {0};
    for (uint32_t i = first_ending_after(self, from);
         i < self->ranges.count && range_at(self, i)->position < from + BLOCK_SIZE; i++) {
        delivery_range_t range = *range_at(self, i);
        delivery_range_split(&range, (uint32_t)less_or_zero(from, range.position));
        range.count = (uint32_t)MIN(range.count, from + BLOCK_SIZE - range.position);
        if (range.persistent)
            *DEQUE_INSERT(delivery_range_t, &ranges, ranges.count) = range;
    }
    if (ranges.count == 0) {
        write_batch_unset_record(engine, RECORD_LOAN, slice_of(key.text));
        return;
    }
    buffer_t value = {0};
    pack_array(&value, 4);
    pack_uid(&value, self->host->id);
    pack_uint(&value, self->queue->number);
    delivery_ranges_pack(&value, &ranges);
    pack_uint(&value, block);
    deque_free(&ranges);
    write_batch_set_record(engine, RECORD_LOAN, slice_of(key.text), &value, NEVER);
}

static void add_changed_blocks(loan_t *self, const delivery_range_t *range)
{
    if (range->persistent)
        ranges_add(&self->changed_blocks, range->position / BLOCK_SIZE,
                   (delivery_range_end(range) - 1) / BLOCK_SIZE + 1);
}

static void write_record(engine_record_t *record)
{
    loan_t *self = CONTAINER_OF(record, loan_t, record);
    if (self->has_whole_record) {
        record_key_t key = record_key("%s-%" PRIu64, uid_text(self->host->id).text, self->queue->number);
        write_batch_unset_record(self->queue->engine, RECORD_LOAN, slice_of(key.text));
        for (uint32_t i = 0; i < self->ranges.count; i++)
            add_changed_blocks(self, range_at(self, i));
        self->has_whole_record = false;
    }
    for (uint32_t i = 0; i < ranges_count(&self->changed_blocks); i++)
        for (range_t blocks = ranges_at(&self->changed_blocks, i); blocks.from < blocks.to; blocks.from++)
            write_block(self, blocks.from);
    ranges_free(&self->changed_blocks);
}

static void note_changed(loan_t *self, const delivery_range_t *range)
{
    add_changed_blocks(self, range);
    if (range->persistent)
        write_batch_touch_record(self->queue->engine, &self->record, write_record);
}

void loans_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (loan_t, self, &queue->cluster->loans, queue_link) {
        for (uint32_t i = 0; i < self->ranges.count && from_store_too; i++)
            add_changed_blocks(self, range_at(self, i));
        deque_free(&self->ranges);
        if (from_store_too)
            write_record(&self->record);
        ranges_free(&self->changed_blocks);
        timer_cancel(&queue->engine->timers, &self->timer);
        list_remove(&self->record.link);
        list_remove(&self->queue_link);
        list_remove(&self->host_link);
        free(self);
    }
}

static void loan_add(loan_t *self, const delivery_range_t *range)
{
    uint32_t index = first_ending_after(self, range->position);
    delivery_range_t *before = index > 0 ? range_at(self, index - 1) : NULL;
    if (before && delivery_range_continues(before, range)) {
        before->count += range->count;
        before->expires_ms = MIN(before->expires_ms, range->expires_ms);
    } else {
        *DEQUE_INSERT(delivery_range_t, &self->ranges, index) = *range;
    }
}

/* End the loan of the messages in the range. */
static void loan_end(loan_t *self, range_t range, disposition_t disposition)
{
    engine_t *engine = self->queue->engine;
    for (uint32_t index = first_ending_after(self, range.from);
         index < self->ranges.count && range_at(self, index)->position < range.to && range.from < range.to;) {
        delivery_range_t *delivery_range = range_at(self, index);
        if (disposition.delivery_count != 0 && delivery_range->delivery_count > disposition.delivery_count) {
            index++;
            continue;
        }
        if (delivery_range->position < range.from) {
            delivery_range_t kept =
                delivery_range_split(delivery_range, (uint32_t)(range.from - delivery_range->position));
            *DEQUE_INSERT(delivery_range_t, &self->ranges, index++) = kept;
            continue;
        }
        delivery_range_t ended = delivery_range_split(
            delivery_range, (uint32_t)MIN(delivery_range->count, range.to - delivery_range->position));
        if (delivery_range->count == 0)
            DEQUE_ERASE(delivery_range_t, &self->ranges, index, 1);
        note_changed(self, &ended);
        if (disposition.failure && ended.position == range.from)
            failure_note_add(self->queue, (failure_note_t){ended.position, ended.delivery_count, ended.persistent,
                                                           *disposition.failure});
        if (disposition.kind == DISPOSITION_SETTLED)
            delivery_range_settle(engine, &ended);
        else if (disposition.kind == DISPOSITION_SEEN)
            delivery_range_retry(engine, &ended, disposition.delay_ms);
        else
            delivery_range_give_back(engine, &ended);
    }
}

static void time_out(engine_timer_t *timer)
{
    loan_end(CONTAINER_OF(timer, loan_t, timer), (range_t){0, UINT64_MAX}, (disposition_t){.kind = DISPOSITION_SEEN});
}

static void watch_link(loan_t *self)
{
    engine_t *engine = self->queue->engine;
    int64_t timeout_ms = self->host->client ? ZJMS_FOREVER : self->queue->policy.loan_timeout_ms;
    timer_set(&engine->timers, &self->timer, time_after(engine->now_ms, timeout_ms), time_out);
}

void loans_note_link(host_t *host)
{
    LIST_EACH (loan_t, loan, &host->cluster.loans, host_link)
        watch_link(loan);
}

void loans_reclaim(host_t *host)
{
    LIST_EACH (loan_t, loan, &host->cluster.loans, host_link)
        time_out(&loan->timer);
}

zjms_err_t loans_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    bool is_whole = scan_fields(&scan, 3) == 0;
    host_t *host = host_open(engine, scan_uid(&scan));
    queue_t *queue = queue_find(engine, scan_uint(&scan));
    for (uint32_t count = scan_array(&scan); count > 0 && queue; count--) {
        delivery_range_t range = delivery_range_scan(&scan);
        delivery_range_hold_restored(engine, &range);
        loan_add(loan_open(queue, host), &range);
    }
    loan_t *self = loan_find(queue, host);
    if (self) {
        self->has_whole_record |= is_whole;
        watch_link(self);
    }
    return scan.failed
               ? error_set(ZJMS_ECORRUPT, "the record of the messages that host %s holds cannot be read", host->label)
               : ZJMS_OK;
}

void loans_overrule(engine_t *engine, const delivery_range_t *range)
{
    queue_t *queue = queue_find(engine, range->queue);
    if (!queue)
        return;
    LIST_EACH (loan_t, loan, &queue->cluster->loans, queue_link)
        loan_end(loan, (range_t){range->position, delivery_range_end(range)},
                 (disposition_t){.kind = DISPOSITION_UNSEEN});
}

const host_t *loans_holder(const queue_t *queue, uint64_t position)
{
    LIST_EACH (loan_t, loan, &queue->cluster->loans, queue_link) {
        uint32_t index = first_ending_after(loan, position);
        if (index < loan->ranges.count && range_at(loan, index)->position <= position)
            return loan->host;
    }
    return NULL;
}

static void remote_delivery_send(consumer_t *consumer, const delivery_range_t *range, const batch_t *batch)
{
    client_t *client = consumer->connection->client;
    loan_t *self = loan_open(consumer->queue, client->host);
    loan_add(self, range);
    note_changed(self, range);
    host_tell_clock(client->host);
    buffer_t *out = client_outbox_when_synced(consumer->engine, client->serial);
    command_pack(out, HOST_LEND, 0, 6);
    pack_uint(out, consumer->number);
    pack_uint(out, consumer->epoch);
    pack_uint(out, range->queue);
    pack_uint(out, range->position);
    pack_uint(out, range->delivery_count);
    batch_pack(out, batch);
}

static page_slice_t remote_delivery_deliver(consumer_t *consumer, page_slice_t slice)
{
    slice = page_slice_of_first_group(slice);
    delivery_range_t range = dispatch_hold(consumer, slice);
    batch_t batch = page_slice_batch(slice);
    batch.expires_ms = range.expires_ms;
    prefetch_add(consumer, &range);
    remote_delivery_send(consumer, &range, &batch);
    prefetch_watch(consumer);
    return slice;
}

/* Ask the consumer's host to give back what it has not delivered. */
static void remote_delivery_recall(consumer_t *consumer)
{
    host_t *host = consumer->connection->client->host;
    if (consumer->prefetched.count == 0 || consumer->is_recalling || !host->client)
        return;
    consumer_set_recalling(consumer, true);
    /*
     * The recall must not overtake the deliveries. If it did, the consumer would still be waiting and get them again.
     */
    buffer_t *out = client_outbox_when_synced(consumer->engine, host->client->serial);
    command_pack(out, HOST_RECALL, 0, 2);
    pack_uint(out, consumer->number);
    pack_uint(out, consumer->epoch);
}

/* The consumer's prefetch stays on loan until its host reports the outcome. */
static void remote_delivery_unbind(consumer_t *consumer)
{
    (void)consumer;
}

const consumer_ops_t remote_consumer_ops = {
    .is_remote = true,
    .window_ms = REMOTE_WINDOW_MS,
    .deliver = remote_delivery_deliver,
    .recall = remote_delivery_recall,
    .report = local_consumer_report,
    .pull = pull_from_queue,
    /* Deliveries leave only after a sync, and the reply must follow them. */
    .reply = reply_when_synced,
    .is_bound = local_consumer_is_bound,
    .unbind = remote_delivery_unbind,
};

void remote_delivery_take_back(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    consumer_set_recalling(consumer, false);
    while (consumer->prefetched.count > 0) {
        delivery_range_t range = prefetch_pop(consumer);
        loan_t *self = loan_find(queue_find(engine, range.queue), consumer->connection->client->host);
        if (self)
            loan_end(self, (range_t){range.position, delivery_range_end(&range)},
                     (disposition_t){.kind = DISPOSITION_UNSEEN});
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
        remote_delivery_take_back(consumer);
        /* Its host will report when it next waits. */
        consumer_set_asleep(consumer, true);
        has_progressed = false;
    }
    if (is_waiting || has_progressed)
        prefetch_resume(consumer);
    dispatch_ready(consumer);
    return ZJMS_OK;
}

static zjms_err_t end_range(client_t *client, command_t *command, disposition_kind_t kind)
{
    scan_t *fields = &command->fields;
    loan_t *self = loan_find(queue_find(client->engine, scan_uint(fields)), client->host);
    range_t range = {.from = scan_uint(fields)};
    range.to = scan_uint(fields);
    disposition_t disposition = {.kind = kind};
    delivery_failure_t failure;
    if (kind == DISPOSITION_SEEN) {
        disposition.delivery_count = (uint16_t)scan_uint_up_to(fields, MARK_MAX);
        scan_t delay = *fields;
        if (scan_int(&delay) == DELAY_UNCOUNTED)
            disposition.kind = DISPOSITION_UNSEEN;
        disposition.delay_ms = delay_scan(fields);
        failure = delivery_failure_scan(fields);
        disposition.failure = disposition.kind == DISPOSITION_SEEN ? &failure : NULL;
    }
    if (fields->failed)
        return error_malformed();
    if (self)
        loan_end(self, range, disposition);
    return confirm_when_synced(client, command);
}

zjms_err_t handle_remote_ack(client_t *client, command_t *command)
{
    return end_range(client, command, DISPOSITION_SETTLED);
}

zjms_err_t handle_return(client_t *client, command_t *command)
{
    return end_range(client, command, DISPOSITION_SEEN);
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
    for (uint32_t i = first_ending_after(self, from); i < self->ranges.count && range_at(self, i)->position < to; i++)
        group_resume(consumer, range_at(self, i));
    return ZJMS_OK;
}

static void end_all_but_kept(loan_t *self, disposition_t disposition)
{
    for (uint64_t from = 0; from < UINT64_MAX;) {
        range_t kept = ranges_next(&self->kept, from);
        loan_end(self, (range_t){from, kept.from}, disposition);
        from = kept.to;
    }
}

zjms_err_t handle_reconcile(client_t *client, command_t *command)
{
    scan_t *fields = &command->fields;
    disposition_t disposition = {.kind = scan_bool(fields) ? DISPOSITION_SEEN : DISPOSITION_UNSEEN};
    for (uint32_t count = scan_array(fields); count > 0; count--) {
        uint32_t unknown_fields = scan_fields(fields, 2);
        loan_t *self = loan_find(queue_find(client->engine, scan_uint(fields)), client->host);
        if (self)
            ranges_scan(fields, &self->kept);
        scan_skip(fields, unknown_fields + !self);
    }
    LIST_EACH (loan_t, self, &client->host->cluster.loans, host_link) {
        if (!fields->failed)
            end_all_but_kept(self, disposition);
        ranges_free(&self->kept);
    }
    return fields->failed ? error_malformed() : ZJMS_OK;
}
