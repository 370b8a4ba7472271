#include "queue/delivery/redelivery.h"

#include "queue/core/write_batch.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/selector_cursor.h"
#include "queue/delivery/state.h"

static record_key_t key_of(const rest_t *self)
{
    return record_key("%" PRIu64 "-%" PRIu64, self->span.queue, self->span.position);
}

static rest_t *rest_new(queue_t *queue, const span_t *span, int64_t end_ms)
{
    rest_t *self = NEW(rest_t);
    *self = (rest_t){.queue = queue, .span = *span, .end_ms = end_ms};
    list_append(&queue->delivery->rests, &self->link);
    queue->delivery->rest_count++;
    queue->delivery->resting += span->count;
    return self;
}

static void rest_destroy(rest_t *self, bool from_store_too)
{
    queue_t *queue = self->queue;
    if (from_store_too && self->span.persistent)
        journal_unset(queue->engine, RECORD_REST, slice_of(key_of(self).text));
    alarm_cancel(&queue->engine->alarms, &self->alarm);
    list_remove(&self->link);
    queue->delivery->rest_count--;
    queue->delivery->resting -= self->span.count;
    free(self);
}

void rests_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (rest_t, rest, &queue->delivery->rests, link)
        rest_destroy(rest, from_store_too);
}

bool rests_are_too_many(const queue_t *queue)
{
    return queue->delivery->rest_count >= engine_count_limit(queue->engine);
}

static void end(alarm_t *alarm)
{
    rest_t *self = CONTAINER_OF(alarm, rest_t, alarm);
    queue_t *queue = self->queue;
    if (queue->delivery->rest_count == engine_count_limit(queue->engine)) {
        LIST_EACH (view_t, view, &queue->delivery->views, link)
            view_wake(view);
    }
    span_give_back(queue->engine, &self->span);
    rest_destroy(self, true);
}

void rests_end(queue_t *queue)
{
    LIST_EACH (rest_t, rest, &queue->delivery->rests, link)
        end(&rest->alarm);
}

/* record = [span, clocks, when it ends] */
void rest_begin(queue_t *queue, const span_t *span, int64_t delay_ms)
{
    engine_t *engine = queue->engine;
    rest_t *self = rest_new(queue, span, time_after(engine->now_ms + 1, delay_ms));
    alarm_set(&engine->alarms, &self->alarm, self->end_ms, end);
    group_pause(queue, span);
    if (!span->persistent)
        return;
    buffer_t value = {0};
    pack_array(&value, 3);
    span_pack(&value, span);
    engine_pack_clocks(engine, &value);
    pack_int(&value, self->end_ms);
    journal_set(engine, RECORD_REST, slice_of(key_of(self).text), &value, NEVER);
}

zjms_err_t rest_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 3);
    span_t span = span_scan(&scan);
    int64_t offset_ms = engine_scan_clocks(engine, &scan);
    int64_t end_ms = scan_int(&scan);
    if (scan.failed)
        return error_set(ZJMS_ECORRUPT, "the record of a redelivery delay cannot be read");
    queue_t *queue = queue_find(engine, span.queue);
    if (queue)
        rest_new(queue, &span, end_ms < NEVER / 2 ? end_ms + offset_ms : NEVER);
    return ZJMS_OK;
}

void rests_start(queue_t *queue)
{
    engine_t *engine = queue->engine;
    LIST_EACH (rest_t, rest, &queue->delivery->rests, link) {
        /* It may have ended, and its messages gone out again, just before the crash. */
        if (rest->end_ms <= engine->now_ms ||
            ranges_next(&queue->busy, rest->span.position).from < span_end(&rest->span)) {
            rest_destroy(rest, true);
            continue;
        }
        span_hold_restored(engine, &rest->span);
        group_pause(queue, &rest->span);
        alarm_set(&engine->alarms, &rest->alarm, rest->end_ms, end);
    }
}
