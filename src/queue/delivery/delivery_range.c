#include "queue/delivery/delivery_range.h"

#include "queue/delivery/message_group.h"
#include "queue/delivery/state.h"

span_t span_of(const queue_t *queue, stretch_t stretch)
{
    uint64_t position = stretch_position(stretch);
    unsigned earlier = stretch_mark(stretch);
    if (earlier == 0 && position < queue->levels[position_level(position)].suspect)
        earlier = 1;
    return (span_t){
        .queue = queue->number,
        .position = position,
        .expires_ms = stretch.page->batch.expires_ms,
        .count = stretch.count,
        .mean_size = stretch.page->mean_size,
        .delivery_count = (uint16_t)MIN(earlier + 1, MARK_MAX),
        .persistent = stretch.page->batch.envelope.persistent,
    };
}

void span_hold(engine_t *engine, const span_t *span)
{
    queue_t *queue = queue_find(engine, span->queue);
    if (queue) queue_hold(queue, span->position, span_end(span));
}

void span_hold_restored(engine_t *engine, const span_t *span)
{
    queue_t *queue = queue_find(engine, span->queue);
    span_hold(engine, span);
    if (queue)
        group_hold(queue, span, NULL);
}

void span_release(queue_t *queue, const span_t *span)
{
queue_release(queue, span->position, span_end(span));
if (queue->ops->released) queue->ops->released(queue, span);
}


void span_settle(engine_t *engine, const span_t *span)
{
queue_t *queue = queue_find(engine, span->queue);
if (queue && span->count > 0) queue->ops->settle(queue, span);
}

void span_give_back(engine_t *engine, const span_t *span)
{
queue_t *queue = queue_find(engine, span->queue);
if (queue) queue->ops->give_back(queue, span);
}

void span_note_delivered(engine_t *engine, const span_t *span)
{
queue_t *queue = queue_find(engine, span->queue);
if (queue) queue->ops->note_delivered(queue, span);
}

void span_retry(engine_t *engine, const span_t *span, int64_t delay_ms)
{
queue_t *queue = queue_find(engine, span->queue);
if (queue) queue->ops->retry(queue, span, delay_ms);
}

span_t span_split(span_t *span, uint32_t count)
{
    span_t front = *span;
    front.count = count;
    span->position += count;
    span->count -= count;
    return front;
}

span_t span_split_by(span_t *span, const ranges_t *set, bool *is_member_p)
{
    range_t next = ranges_next(set, span->position);
    *is_member_p = next.from == span->position;
    return span_split(span, (uint32_t)MIN(span->count, (*is_member_p ? next.to : next.from) - span->position));
}

bool span_continues(const span_t *span, const span_t *next)
{
    return span->queue == next->queue && span_end(span) == next->position && span->group == next->group &&
           span->mean_size == next->mean_size && span->delivery_count == next->delivery_count &&
           span->persistent == next->persistent && span->numbering == next->numbering &&
           span->count < INT32_MAX - next->count;
}

void spans_push(engine_t *engine, spans_t *self, span_t span)
{
    span_t *last = self->list.count > 0 ? spans_at(self, self->list.count - 1) : NULL;
    self->count += span.count;
    self->bytes += (uint64_t)span.count * span.mean_size;
    if (last && span_continues(last, &span)) {
        last->count += span.count;
        last->expires_ms = MIN(last->expires_ms, span.expires_ms);
        return;
    }
    *DEQUE_INSERT(span_t, &self->list, self->list.count) = span;
    engine->delivery->span_count++;
}

span_t spans_pop(engine_t *engine, spans_t *self, uint64_t most)
{
    span_t *first = spans_at(self, 0);
    span_t span = span_split(first, (uint32_t)MIN(most, first->count));
    if (first->count == 0) {
        DEQUE_ERASE(span_t, &self->list, 0, 1);
        engine->delivery->span_count--;
    }
    self->count -= span.count;
    self->bytes -= (uint64_t)span.count * span.mean_size;
    return span;
}

void spans_move(engine_t *engine, spans_t *from, spans_t *to, uint64_t count)
{
    while (count > 0) {
        span_t span = spans_pop(engine, from, count);
        count -= span.count;
        spans_push(engine, to, span);
    }
}

void spans_free(engine_t *engine, spans_t *self)
{
    engine->delivery->span_count -= self->list.count;
    deque_free(&self->list);
    *self = (spans_t){0};
}

/* span = [queue, position, count, weight, delivery count, group] */
void span_pack(buffer_t *out, const span_t *span)
{
    pack_array(out, 6);
    pack_uint(out, span->queue);
    pack_uint(out, span->position);
    pack_uint(out, span->count);
    pack_uint(out, span->mean_size);
    pack_uint(out, span->delivery_count);
    pack_uint(out, span->group);
}

void spans_pack(buffer_t *out, const deque_t *list)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < list->count; i++)
        count += DEQUE_AT(span_t, list, i)->persistent;
    pack_array(out, count);
    for (uint32_t i = 0; i < list->count; i++)
        if (DEQUE_AT(span_t, list, i)->persistent)
            span_pack(out, DEQUE_AT(span_t, list, i));
}

span_t span_scan(scan_t *scan)
{
    span_t span = {.persistent = true, .expires_ms = INT64_MIN};
    uint32_t unknown_fields = scan_fields(scan, 6);
    span.queue = scan_uint(scan);
    span.position = scan_uint_up_to(scan, level_start(LEVEL_DELAYED) - 1);
    span.count = (uint32_t)scan_uint_up_to(scan, INT32_MAX);
    span.mean_size = (uint32_t)scan_uint_up_to(scan, UINT32_MAX);
    span.delivery_count = (uint16_t)scan_uint_up_to(scan, MARK_MAX);
    span.group = scan_uint(scan);
    scan_skip(scan, unknown_fields);
    return span;
}
