#include "queue/delivery/redelivery.h"

#include "queue/core/write_batch.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/selector_cursor.h"
#include "queue/delivery/state.h"

static record_key_t key_of(const redelivery_t *self)
{
    return record_key("%" PRIu64 "-%" PRIu64, self->delivery_range.queue, self->delivery_range.position);
}

static redelivery_t *redelivery_new(queue_t *queue, const delivery_range_t *range, int64_t end_ms)
{
    redelivery_t *self = NEW(redelivery_t);
    *self = (redelivery_t){.queue = queue, .delivery_range = *range, .end_ms = end_ms};
    list_append(&queue->delivery->redeliveries, &self->link);
    queue->delivery->redelivery_count++;
    queue->delivery->redelivery_messages += range->count;
    return self;
}

static void redelivery_destroy(redelivery_t *self, bool from_store_too)
{
    queue_t *queue = self->queue;
    if (from_store_too && self->delivery_range.persistent)
        write_batch_unset_record(queue->engine, RECORD_REST, slice_of(key_of(self).text));
    timer_cancel(&queue->engine->timers, &self->timer);
    list_remove(&self->link);
    queue->delivery->redelivery_count--;
    queue->delivery->redelivery_messages -= self->delivery_range.count;
    free(self);
}

void redeliveries_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (redelivery_t, redelivery, &queue->delivery->redeliveries, link)
        redelivery_destroy(redelivery, from_store_too);
}

bool redeliveries_are_too_many(const queue_t *queue)
{
    return queue->delivery->redelivery_count >= engine_count_limit(queue->engine);
}

static void end(engine_timer_t *timer)
{
    redelivery_t *self = CONTAINER_OF(timer, redelivery_t, timer);
    queue_t *queue = self->queue;
    if (queue->delivery->redelivery_count == engine_count_limit(queue->engine)) {
        LIST_EACH (selector_cursor_t, cursor, &queue->delivery->cursors, link)
            cursor_wake(cursor);
    }
    delivery_range_give_back(queue->engine, &self->delivery_range);
    redelivery_destroy(self, true);
}

void redeliveries_end(queue_t *queue)
{
    LIST_EACH (redelivery_t, redelivery, &queue->delivery->redeliveries, link)
        end(&redelivery->timer);
}

/* record = [delivery range, clocks, when the delay ends] */
void redelivery_begin(queue_t *queue, const delivery_range_t *range, int64_t delay_ms)
{
    engine_t *engine = queue->engine;
    redelivery_t *self = redelivery_new(queue, range, time_after(engine->now_ms + 1, delay_ms));
    timer_set(&engine->timers, &self->timer, self->end_ms, end);
    group_pause(queue, range);
    if (!range->persistent)
        return;
    buffer_t value = {0};
    pack_array(&value, 3);
    delivery_range_pack(&value, range);
    engine_pack_clocks(engine, &value);
    pack_int(&value, self->end_ms);
    write_batch_set_record(engine, RECORD_REST, slice_of(key_of(self).text), &value, NEVER);
}

zjms_err_t redelivery_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 3);
    delivery_range_t range = delivery_range_scan(&scan);
    int64_t offset_ms = engine_scan_clocks(engine, &scan);
    int64_t end_ms = scan_int(&scan);
    if (scan.failed)
        return error_set(ZJMS_ECORRUPT, "the record of a redelivery delay cannot be read");
    queue_t *queue = queue_find(engine, range.queue);
    if (queue)
        redelivery_new(queue, &range, end_ms < NEVER / 2 ? end_ms + offset_ms : NEVER);
    return ZJMS_OK;
}

void redeliveries_start(queue_t *queue)
{
    engine_t *engine = queue->engine;
    LIST_EACH (redelivery_t, redelivery, &queue->delivery->redeliveries, link) {
        /* The delay may have ended, and its messages been delivered again, just before the crash. */
        if (redelivery->end_ms <= engine->now_ms ||
            ranges_next(&queue->busy, redelivery->delivery_range.position).from <
                delivery_range_end(&redelivery->delivery_range)) {
            redelivery_destroy(redelivery, true);
            continue;
        }
        delivery_range_hold_restored(engine, &redelivery->delivery_range);
        group_pause(queue, &redelivery->delivery_range);
        timer_set(&engine->timers, &redelivery->timer, redelivery->end_ms, end);
    }
}
