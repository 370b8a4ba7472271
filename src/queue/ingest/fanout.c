#include "queue/ingest/fanout.h"

#include "queue/binding/state.h"
#include "queue/core/write_batch.h"
#include "queue/ingest/recipients.h"
#include "queue/ingest/staging.h"
#include "queue/ingest/state.h"
#include "queue/values/last_values.h"

typedef struct {
    list_t link;
    uint64_t number;
    page_t *page;
    buffer_t names; /* These are the subscriptions' names, packed end to end. */
    scan_t owed;
    uint32_t owed_count;
    bool must_sync;
} fanout_t;

static bool is_own_message(const subscription_t *subscription, const char *client_id)
{
    return subscription->definition.no_local && text_equals(subscription->definition.key.client_id, client_id);
}

/* Advance the slice to the next messages that the subscription matches. Start with an empty slice. */
static bool next_wanted(const subscription_t *subscription, page_slice_t *slice)
{
    const page_t *page = slice->page;
    uint32_t *work_budget = &subscription->engine->work_budget;
    uint32_t first = slice->count > 0 ? slice->index + slice->count + 1 : 0;
    while (first < page->batch.count && !page_matches(page, first, subscription->selector, work_budget))
        first++;
    if (first >= page->batch.count)
        return false;
    uint32_t end = subscription->selector ? first + 1 : page->batch.count;
    while (end < page->batch.count && page_matches(page, end, subscription->selector, work_budget))
        end++;
    slice->index = first;
    slice->count = end - first;
    return true;
}

size_t fanout_size_for(const subscription_t *subscription, const page_t *page, const char *client_id)
{
    size_t size = 0;
    page_slice_t slice = {.page = (page_t *)page};
    while (!is_own_message(subscription, client_id) && next_wanted(subscription, &slice))
        size += page_slice_batch(slice).messages.size;
    return size;
}

static void add_wanted(recipients_t *recipients, subscription_t *subscription)
{
    queue_t *queue;
    for (page_slice_t slice = {.page = recipients->page};
         next_wanted(subscription, &slice) && (queue = subscription_route(subscription));)
        recipients_add(recipients, queue, slice);
    /* The flag for a gap needs a copy of the messages, which must count towards the write batch's size at once. */
    if (subscription->has_gap)
        recipients_serve(recipients);
}

static fanout_t *fanout_new(engine_t *engine, uint64_t number, page_t *page, bool must_sync)
{
    fanout_t *self = NEW(fanout_t);
    *self = (fanout_t){.number = number, .page = page, .must_sync = must_sync || page->batch.envelope.persistent};
    list_append(&engine->ingest->fanouts.waiting, &self->link);
    engine->ingest->fanouts.bytes += page->memory;
    return self;
}

static void fanout_destroy(engine_t *engine, fanout_t *self)
{
    engine->ingest->fanouts.bytes -= self->page->memory;
    list_remove(&self->link);
    page_destroy(self->page);
    buffer_free(&self->names);
    free(self);
}

void fanouts_destroy(engine_t *engine)
{
    LIST_EACH (fanout_t, fanout, &engine->ingest->fanouts.waiting, link)
        fanout_destroy(engine, fanout);
}

/* The number is zero-padded because records are restored in the order of their keys. */
static record_key_t key_of(const fanout_t *self)
{
    return record_key("%020" PRIu64, self->number);
}

/*
 * record = [number, clocks, message batch, names as bin]
 * The engine's own record says how far the first fan-out has got.
 */
static void save(engine_t *engine, const fanout_t *self)
{
    buffer_t value = {0};
    pack_array(&value, 4);
    pack_uint(&value, self->number);
    engine_pack_clocks(engine, &value);
    batch_pack(&value, &self->page->batch);
    pack_bin(&value, self->names.data, self->names.size);
    write_batch_set_record(engine, RECORD_FANOUT, slice_of(key_of(self).text), &value, NEVER);
}

zjms_err_t fanout_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 4);
    uint64_t number = scan_uint(&scan);
    int64_t offset_ms = engine_scan_clocks(engine, &scan);
    batch_t batch;
    page_t *page = batch_scan(&scan, &batch) ? page_new(&batch, 0) : NULL;
    if (!page)
        return error_set(ZJMS_ECORRUPT, "the record of a published message cannot be read");
    batch_shift_clock(&page->batch, offset_ms);
    fanout_t *self = fanout_new(engine, number, page, true);
    slice_t names = scan_bin(&scan);
    buffer_append(&self->names, names.data, names.size);
    self->owed = scan_of(buffer_slice(&self->names));
    if (number == engine->fanout_progress.begun)
        scan_skip(&self->owed, engine->fanout_progress.served);
    for (scan_t rest = self->owed; scan_more(&rest); scan_skip(&rest, 1))
        self->owed_count++;
    return ZJMS_OK;
}

static bool must_wait(const subscription_t *subscription, uint32_t copies)
{
    const engine_t *engine = subscription->engine;
    return !list_is_empty(&engine->ingest->fanouts.waiting) || (subscription->selector && engine->work_budget == 0) ||
           (copies > 1 && write_batch_unsynced_bytes(engine) > 2 * write_batch_byte_limit(engine));
}

/* A topic with last values is an exception, since the values that the subscription started with lack these messages. */
static bool was_committed_before(const subscription_t *subscription, const page_t *page)
{
    return staging_areas_predate(subscription->engine, subscription->queue) &&
           !last_values_policy(subscription->engine, page->batch.envelope.destination).property[0];
}

void fanout_publish(engine_t *engine, page_t *page, const char *client_id, bool must_sync)
{
    const deque_t *subscribers = subscriptions_of(engine, page->batch.envelope.destination);
    recipients_t recipients = {.engine = engine, .page = page, .must_sync = must_sync};
    fanout_t *self = NULL;
    for (uint32_t i = 0; i < subscribers->count; i++) {
        subscription_t *subscription = *DEQUE_AT(subscription_t *, subscribers, i);
        if (is_own_message(subscription, client_id) || was_committed_before(subscription, page))
            continue;
        if (!self && must_wait(subscription, subscribers->count - i))
            self = fanout_new(engine, engine_number(engine), page, must_sync);
        if (self) {
            pack_text(&self->names, subscription->name);
            recipients.later = ++self->owed_count;
        } else {
            add_wanted(&recipients, subscription);
        }
    }
    recipients_serve(&recipients);
    if (!self) {
        page_destroy(page);
        return;
    }
    self->owed = scan_of((slice_t){must_have(self->names.failed ? NULL : self->names.data), self->names.size});
    if (page->batch.envelope.persistent)
        save(engine, self);
}

bool fanouts_can_work(const engine_t *engine)
{
    return !list_is_empty(&engine->ingest->fanouts.waiting) &&
           write_batch_unsynced_bytes(engine) <= write_batch_byte_limit(engine) && !engine->is_stopping;
}

static void wake_subscriptions(engine_t *engine, slice_t args)
{
    (void)args;
    LIST_EACH (subscription_t, subscription, &engine->binding->subscriptions, link)
        if (subscription->queue)
            queue_wake(subscription->queue);
}

/* Serve as many of the subscriptions as this round allows, and at least one. */
static void serve(engine_t *engine, fanout_t *self)
{
    fanouts_t *all = &engine->ingest->fanouts;
    recipients_t recipients = {.engine = engine, .page = self->page, .must_sync = self->must_sync};
    do {
        engine_note_fanout_step(engine, self->number);
        recipients.later = --self->owed_count;
        subscription_t *subscription = subscription_for_queue_name(engine, scan_str(&self->owed));
        if (subscription)
            add_wanted(&recipients, subscription);
        engine_spend_work_budget(engine, subscription && subscription->selector ? self->page->batch.count : 1);
    } while (scan_more(&self->owed) && engine->work_budget > 0 && fanouts_can_work(engine));
    recipients_serve(&recipients);
    if (scan_more(&self->owed))
        return;
    if (self->page->batch.envelope.persistent)
        write_batch_unset_record(engine, RECORD_FANOUT, slice_of(key_of(self).text));
    if (self->must_sync)
        all->write_batch = write_batch_pending(engine);
    fanout_destroy(engine, self);
    if (!list_is_empty(&all->waiting))
        return;
    if (engine_is_synced(engine, all->write_batch))
        wake_subscriptions(engine, NO_ARGS);
    else
        on_sync(engine, wake_subscriptions, NO_ARGS);
}

void fanouts_work(engine_t *engine)
{
    /* One step is always taken, or a queue that uses up every round's budget would stop all topics. */
    engine->work_budget = MAX(engine->work_budget, 1);
    while (engine->work_budget > 0 && fanouts_can_work(engine))
        serve(engine, LIST_FRONT(&engine->ingest->fanouts.waiting, fanout_t, link));
}

bool fanouts_are_awaited(const queue_t *queue)
{
    const engine_t *engine = queue->engine;
    return queue->subscription && (!list_is_empty(&engine->ingest->fanouts.waiting) ||
                                   !engine_is_synced(engine, engine->ingest->fanouts.write_batch));
}
