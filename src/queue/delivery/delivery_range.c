#include "queue/delivery/delivery_range.h"

#include "queue/delivery/message_group.h"
#include "queue/delivery/state.h"

delivery_range_t delivery_range_of(const queue_t *queue, page_slice_t slice)
{
    uint64_t position = page_slice_position(slice);
    unsigned earlier = page_slice_mark(slice);
    if (earlier == 0 && position < queue->levels[position_level(position)].suspect)
        earlier = 1;
    return (delivery_range_t){
        .queue = queue->number,
        .position = position,
        .expires_ms = queue_expiry_of(queue, &slice.page->batch),
        .count = slice.count,
        .mean_size = slice.page->mean_size,
        .delivery_count = (uint16_t)MIN(earlier + 1, MARK_MAX),
        .persistent = slice.page->batch.envelope.persistent,
    };
}

void delivery_range_hold(engine_t *engine, const delivery_range_t *range)
{
    queue_t *queue = queue_find(engine, range->queue);
    if (queue)
        queue_hold(queue, range->position, delivery_range_end(range));
}

void delivery_range_hold_restored(engine_t *engine, const delivery_range_t *range)
{
    queue_t *queue = queue_find(engine, range->queue);
    delivery_range_hold(engine, range);
    if (queue)
        group_hold(queue, range, NULL);
}

void delivery_range_release(queue_t *queue, const delivery_range_t *range)
{
    queue_release(queue, range->position, delivery_range_end(range));
    if (queue->ops->released)
        queue->ops->released(queue, range);
}

void delivery_range_settle(engine_t *engine, const delivery_range_t *range)
{
    queue_t *queue = queue_find(engine, range->queue);
    if (queue && range->count > 0)
        queue->ops->settle(queue, range);
}

void delivery_range_give_back(engine_t *engine, const delivery_range_t *range)
{
    queue_t *queue = queue_find(engine, range->queue);
    if (queue)
        queue->ops->give_back(queue, range);
}

void delivery_range_note_delivered(engine_t *engine, const delivery_range_t *range)
{
    queue_t *queue = queue_find(engine, range->queue);
    if (queue)
        queue->ops->note_delivered(queue, range);
}

void delivery_range_retry(engine_t *engine, const delivery_range_t *range, int64_t delay_ms)
{
    queue_t *queue = queue_find(engine, range->queue);
    if (queue)
        queue->ops->retry(queue, range, delay_ms);
}

delivery_range_t delivery_range_split(delivery_range_t *range, uint32_t count)
{
    delivery_range_t front = *range;
    front.count = count;
    range->position += count;
    range->count -= count;
    return front;
}

delivery_range_t delivery_range_split_by(delivery_range_t *range, const ranges_t *set, bool *is_member_p)
{
    range_t next = ranges_next(set, range->position);
    *is_member_p = next.from == range->position;
    return delivery_range_split(range,
                                (uint32_t)MIN(range->count, (*is_member_p ? next.to : next.from) - range->position));
}

bool delivery_range_continues(const delivery_range_t *range, const delivery_range_t *next)
{
    return range->queue == next->queue && delivery_range_end(range) == next->position && range->group == next->group &&
           range->mean_size == next->mean_size && range->delivery_count == next->delivery_count &&
           range->persistent == next->persistent && range->numbering == next->numbering &&
           range->count < INT32_MAX - next->count;
}

void delivery_ranges_push(engine_t *engine, delivery_ranges_t *self, delivery_range_t range)
{
    delivery_range_t *last = self->list.count > 0 ? delivery_ranges_at(self, self->list.count - 1) : NULL;
    self->count += range.count;
    self->bytes += (uint64_t)range.count * range.mean_size;
    if (last && delivery_range_continues(last, &range)) {
        last->count += range.count;
        last->expires_ms = MIN(last->expires_ms, range.expires_ms);
        return;
    }
    *DEQUE_INSERT(delivery_range_t, &self->list, self->list.count) = range;
    engine->delivery->range_count++;
}

delivery_range_t delivery_ranges_pop(engine_t *engine, delivery_ranges_t *self, uint64_t most)
{
    delivery_range_t *first = delivery_ranges_at(self, 0);
    uint32_t count = (uint32_t)MIN(most, first->count);
    self->count -= count;
    self->bytes -= (uint64_t)count * first->mean_size;
    if (count < first->count)
        return delivery_range_split(first, count);
    delivery_range_t range = *first;
    DEQUE_ERASE(delivery_range_t, &self->list, 0, 1);
    engine->delivery->range_count--;
    return range;
}

delivery_range_t delivery_ranges_pop_last(engine_t *engine, delivery_ranges_t *self, uint64_t most)
{
    delivery_range_t *last = delivery_ranges_at(self, self->list.count - 1);
    delivery_range_t range = *last;
    *last = delivery_range_split(&range, (uint32_t)less_or_zero(range.count, most));
    if (last->count == 0) {
        DEQUE_ERASE(delivery_range_t, &self->list, self->list.count - 1, 1);
        engine->delivery->range_count--;
    }
    self->count -= range.count;
    self->bytes -= (uint64_t)range.count * range.mean_size;
    return range;
}

void delivery_ranges_move(engine_t *engine, delivery_ranges_t *from, delivery_ranges_t *to, uint64_t count)
{
    while (count > 0) {
        delivery_range_t range = delivery_ranges_pop(engine, from, count);
        count -= range.count;
        delivery_ranges_push(engine, to, range);
    }
}

void delivery_ranges_free(engine_t *engine, delivery_ranges_t *self)
{
    engine->delivery->range_count -= self->list.count;
    deque_free(&self->list);
    *self = (delivery_ranges_t){0};
}

/* delivery range = [queue, position, count, mean size, delivery count, message group] */
void delivery_range_pack(buffer_t *out, const delivery_range_t *range)
{
    pack_array(out, 6);
    pack_uint(out, range->queue);
    pack_uint(out, range->position);
    pack_uint(out, range->count);
    pack_uint(out, range->mean_size);
    pack_uint(out, range->delivery_count);
    pack_uint(out, range->group);
}

void delivery_ranges_pack(buffer_t *out, const deque_t *list)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < list->count; i++)
        count += DEQUE_AT(delivery_range_t, list, i)->persistent;
    pack_array(out, count);
    for (uint32_t i = 0; i < list->count; i++)
        if (DEQUE_AT(delivery_range_t, list, i)->persistent)
            delivery_range_pack(out, DEQUE_AT(delivery_range_t, list, i));
}

delivery_range_t delivery_range_scan(scan_t *scan)
{
    delivery_range_t range = {.persistent = true, .expires_ms = INT64_MIN};
    uint32_t unknown_fields = scan_fields(scan, 6);
    range.queue = scan_uint(scan);
    range.position = scan_uint_up_to(scan, level_start(LEVEL_DELAYED) - 1);
    range.count = (uint32_t)scan_uint_up_to(scan, INT32_MAX);
    range.mean_size = (uint32_t)scan_uint_up_to(scan, UINT32_MAX);
    range.delivery_count = (uint16_t)scan_uint_up_to(scan, MARK_MAX);
    range.group = scan_uint(scan);
    scan_skip(scan, unknown_fields);
    return range;
}
