#include "queue/delivery/redelivery.h"

#include "queue/backlog/backlog.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/selector_cursor.h"
#include "queue/delivery/state.h"

enum { LOAD_BYTES = 1 << 20, LOAD_WAIT_MS = 250 };

static record_key_t key_of(const redelivery_t *self)
{
    return record_key("%" PRIu64 "-%" PRIu64, self->delivery_range.queue, self->delivery_range.position);
}

static redelivery_t *redelivery_at(const deque_t *index, uint32_t i)
{
    return *DEQUE_AT(redelivery_t *, index, i);
}

static uint64_t after_first_position(const deque_t *index, uint32_t i)
{
    return redelivery_at(index, i)->delivery_range.position + 1;
}

/* Return the place in the index of the first delay that starts at `position` or later. */
static uint32_t first_from(const deque_t *index, uint64_t position)
{
    return deque_first_ending_after(index, position, after_first_position);
}

static redelivery_t *redelivery_new(queue_t *queue, const delivery_range_t *range, int64_t end_ms)
{
    redelivery_t *self = NEW(redelivery_t);
    *self = (redelivery_t){.queue = queue, .delivery_range = *range, .end_ms = end_ms};
    list_append(&queue->delivery->redeliveries, &self->link);
    deque_t *index = &queue->delivery->redeliveries_by_position;
    *DEQUE_INSERT(redelivery_t *, index, first_from(index, range->position)) = self;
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
    deque_t *index = &queue->delivery->redeliveries_by_position;
    uint32_t place = first_from(index, self->delivery_range.position);
    while (redelivery_at(index, place) != self)
        place++;
    DEQUE_ERASE(redelivery_t *, index, place, 1);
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

/* A delay is about to end, which may let the queue deliver again. */
static void wake_if_at_limit(queue_t *queue)
{
    if (queue->delivery->redelivery_count != engine_count_limit(queue->engine))
        return;
    LIST_EACH (selector_cursor_t, cursor, &queue->delivery->cursors, link)
        cursor_wake(cursor);
}

static void end(engine_timer_t *timer)
{
    redelivery_t *self = CONTAINER_OF(timer, redelivery_t, timer);
    queue_t *queue = self->queue;
    wake_if_at_limit(queue);
    delivery_range_give_back(queue->engine, &self->delivery_range);
    group_end_pause(queue, &self->delivery_range);
    redelivery_destroy(self, true);
}

static void end_for_expired(engine_timer_t *timer);

static void set_timer(redelivery_t *self)
{
    engine_t *engine = self->queue->engine;
    int64_t expires_ms = MAX(self->delivery_range.expires_ms, engine->now_ms);
    if (expires_ms < self->end_ms)
        timer_set(&engine->timers, &self->timer, expires_ms, end_for_expired);
    else
        timer_set(&engine->timers, &self->timer, self->end_ms, end);
}

/* A message that expires need not wait out its delay. The range knows only its earliest expiry, so read the pages. */
static void end_for_expired(engine_timer_t *timer)
{
    redelivery_t *self = CONTAINER_OF(timer, redelivery_t, timer);
    queue_t *queue = self->queue;
    int64_t now_ms = queue->engine->now_ms;
    int64_t next_ms = NEVER;
    range_t rest = {self->delivery_range.position, delivery_range_end(&self->delivery_range)};
    while (rest.from < rest.to) {
        const page_t *page = backlog_page_from(queue, rest.from);
        if (!page || page->position > rest.from) {
            if (ranges_contain(&queue->paged, rest.from)) {
                backlog_load(queue, rest.from, LOAD_BYTES);
                next_ms = MIN(next_ms, now_ms + LOAD_WAIT_MS);
            }
            break;
        }
        int64_t expires_ms = queue_expiry_of(queue, &page->batch);
        if (expires_ms <= now_ms) {
            redelivery_end_for(queue, (range_t){rest.from, MIN(rest.to, page_end(page))});
            return;
        }
        next_ms = MIN(next_ms, expires_ms);
        rest.from = page_end(page);
    }
    self->delivery_range.expires_ms = next_ms;
    set_timer(self);
}

void redeliveries_end(queue_t *queue)
{
    LIST_EACH (redelivery_t, redelivery, &queue->delivery->redeliveries, link)
        end(&redelivery->timer);
}

/* record = [delivery range, clocks, when the delay ends, whether a message may expire before that] */
static void delay_until(queue_t *queue, const delivery_range_t *range, int64_t end_ms)
{
    engine_t *engine = queue->engine;
    redelivery_t *self = redelivery_new(queue, range, end_ms);
    set_timer(self);
    group_pause(queue, range);
    if (!range->persistent)
        return;
    buffer_t value = {0};
    pack_array(&value, 4);
    delivery_range_pack(&value, range);
    engine_pack_clocks(engine, &value);
    pack_int(&value, self->end_ms);
    pack_bool(&value, range->expires_ms < end_ms);
    write_batch_set_record(engine, RECORD_REST, slice_of(key_of(self).text), &value, NEVER);
}

void redelivery_begin(queue_t *queue, const delivery_range_t *range, int64_t delay_ms)
{
    delay_until(queue, range, time_after(queue->engine->now_ms + 1, delay_ms));
}

/* Return the delay that has `position`, or else the next one, or else NULL. */
static redelivery_t *find_from(const queue_t *queue, uint64_t position)
{
    const deque_t *index = &queue->delivery->redeliveries_by_position;
    uint32_t place = first_from(index, position);
    if (place > 0 && delivery_range_end(&redelivery_at(index, place - 1)->delivery_range) > position)
        place--;
    return place < index->count ? redelivery_at(index, place) : NULL;
}

range_t redeliveries_next(const queue_t *queue, uint64_t from)
{
    const redelivery_t *self = find_from(queue, from);
    if (!self)
        return (range_t){UINT64_MAX, UINT64_MAX};
    return (range_t){MAX(from, self->delivery_range.position), delivery_range_end(&self->delivery_range)};
}

void redelivery_end_for(queue_t *queue, range_t positions)
{
    redelivery_t *self = find_from(queue, positions.from);
    if (!self || self->delivery_range.position > positions.from)
        return;
    int64_t end_ms = self->end_ms;
    delivery_range_t whole = self->delivery_range;
    delivery_range_t after = whole;
    delivery_range_t before = delivery_range_split(&after, (uint32_t)(positions.from - after.position));
    delivery_range_t ended = delivery_range_split(&after, (uint32_t)(positions.to - positions.from));
    wake_if_at_limit(queue);
    redelivery_destroy(self, true);
    if (before.count > 0)
        delay_until(queue, &before, end_ms);
    if (after.count > 0)
        delay_until(queue, &after, end_ms);
    delivery_range_give_back(queue->engine, &ended);
    group_end_pause(queue, &whole);
}

zjms_err_t redelivery_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    bool says_if_expiring = scan_fields(&scan, 3) > 0;
    delivery_range_t range = delivery_range_scan(&scan);
    int64_t offset_ms = engine_scan_clocks(engine, &scan);
    int64_t end_ms = scan_int(&scan);
    /* Any time but NEVER has the messages checked for expiry when they are given back. */
    if (says_if_expiring && !scan_bool(&scan))
        range.expires_ms = NEVER - 1;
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
        set_timer(redelivery);
    }
}
