#include "queue/backlog/queue_scan.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/dead_letter.h"
#include "queue/backlog/drop_log.h"
#include "queue/backlog/schedule.h"
#include "queue/core/write_batch.h"

enum { LOAD_BYTES = 1 << 20, GROUPED_MOST = 16, MIXED_MOST = 256 };

static uint32_t count_alike(const page_t *page, uint32_t index, uint64_t most)
{
    uint32_t count = 1;
    while (count < most && page->marks[index + count] == page->marks[index])
        count++;
    return count;
}

/* Drop the expired slice, or make dead letters of it. Returns false if that is left to the owner. */
static bool expire(queue_t *queue, page_slice_t slice)
{
    bool is_aged = slice.page->batch.expires_ms > queue->engine->now_ms;
    if (queue->policy.on_expiry == ON_EXPIRY_DROP || name_is_dead_letters(slice_of(queue->name))) {
        drop_log_add(queue, is_aged ? DROP_AGED : DROP_EXPIRED, slice.count);
        return true;
    }
    /* The owner may already have a copy, so only it can make exactly one dead letter. */
    if (!queue_is_serving(queue))
        return false;
    queue->counters.expired += slice.count;
    dead_letter_send(queue, slice, is_aged ? DEAD_LETTER_MAX_AGE : DEAD_LETTER_EXPIRED);
    return true;
}

/*
 * A message whose last delivery failed here after its queue moved has a note, which the new owner lacks. That host has
 * it as held, if at all, so this one can make the dead letter. Returns whether it did. The slice may be shortened.
 */
static bool remove_if_noted(queue_t *queue, page_slice_t *slice)
{
    if (queue->failure_notes.count == 0 || queue_is_serving(queue))
        return false;
    range_t alike = {page_slice_position(*slice), page_slice_position(*slice) + slice->count};
    const failure_note_t *note = failure_note_of_first(queue, &alike, page_slice_mark(*slice));
    slice->count = (uint32_t)(alike.to - alike.from);
    if (!note)
        return false;
    dead_letter_send(queue, *slice, DEAD_LETTER_MAX_DELIVERIES);
    backlog_remove_slice(queue, *slice);
    return true;
}

/* Remove a waiting slice if it is expired, out of deliveries or not yet due. Returns whether it was removed. */
static bool remove_if_undeliverable(queue_t *queue, page_slice_t slice)
{
    const batch_t *batch = &slice.page->batch;
    int64_t now_ms = queue->engine->now_ms;
    if (queue_expiry_of(queue, batch) <= now_ms) {
        if (!expire(queue, slice))
            return false;
    } else if (!queue_is_serving(queue) || position_level(slice.page->position) == LEVEL_DELAYED) {
        return false;
    } else if (queue_is_last_delivery(queue, page_slice_mark(slice))) {
        dead_letter_send(queue, slice, DEAD_LETTER_MAX_DELIVERIES);
    } else if (batch->due_ms > now_ms) {
        /* It was waiting to be forwarded, but this host has become the owner and must apply the delay itself. */
        backlog_append(queue, page_slice_copy(slice, page_slice_mark(slice)), false);
    } else {
        return false;
    }
    backlog_remove_slice(queue, slice);
    return true;
}

static bool is_due_for_dead_letters(const queue_t *queue, page_slice_t slice)
{
    if (!queue_is_serving(queue) || page_slice_mark(slice) == MARK_GONE)
        return false;
    if (queue_expiry_of(queue, &slice.page->batch) <= queue->engine->now_ms)
        return queue->policy.on_expiry == ON_EXPIRY_DEAD_LETTER;
    return queue_is_last_delivery(queue, page_slice_mark(slice));
}

static void wake_queue(engine_t *engine, slice_t args)
{
    queue_t *queue = queue_find(engine, ARGS_AS(uint64_t, args));
    if (queue)
        queue_wake(queue);
}

/*
 * Each view of a page makes dead letters of its own, so they must not come faster than the store takes them. Returns
 * whether the scan has to wait before it handles this slice.
 */
static bool pace_dead_letters(queue_t *queue, page_slice_t slice)
{
    engine_t *engine = queue->engine;
    if (!slice.page->source || !is_due_for_dead_letters(queue, slice))
        return false;
    if (write_batch_is_backed_up(engine)) {
        on_sync(engine, wake_queue, ARGS(uint64_t, queue->number));
        return true;
    }
    /* Non-persistent ones reach the write batch only when the round ends and the cache is trimmed. */
    if (engine->backlog->cached_bytes > engine->config.max_memory / 2)
        engine->work_budget = 0;
    return false;
}

/*
 * Narrow the slice to its first matches. If there is none, it returns false and narrows the slice to the messages that
 * were rejected, which are not all of them when the work budget runs out.
 */
static bool narrow(page_slice_t *slice, const queue_scan_t *rules, uint32_t *work_budget)
{
    const page_t *page = slice->page;
    uint32_t end = slice->index + slice->count;
    uint32_t first = slice->index;
    if (rules->finds_nothing)
        return false;
    while (!page_matches(page, first, rules->selector, work_budget))
        if (++first == end || *work_budget == 0) {
            slice->count = first - slice->index;
            return false;
        }
    uint32_t count = MIN(end - first, rules->most);
    if (rules->selector) {
        uint32_t alike = 1;
        while (alike<count && * work_budget> 0 && page_matches(page, first + alike, rules->selector, work_budget))
            alike++;
        count = alike;
    }
    *slice = (page_slice_t){slice->page, first, count};
    if (!rules->mixes_groups)
        *slice = page_slice_of_first_group(*slice);
    return true;
}

/* No cached page covers the start of `place`, so skip the gap or read it. Returns whether the scan can continue. */
static bool cross_gap(queue_t *queue, ranges_t *unscanned, range_t place)
{
    uint64_t paged = ranges_next(&queue->paged, place.from).from;
    ranges_remove(unscanned, place.from, MIN(paged, place.to));
    if (paged > place.from)
        return true;
    backlog_load(queue, paged, LOAD_BYTES);
    return false;
}

queue_scan_result_t queue_scan_next(queue_t *queue, ranges_t *unscanned, const queue_scan_t *rules, page_slice_t *found)
{
    engine_t *engine = queue->engine;
    while (!ranges_are_empty(unscanned)) {
        range_t place = ranges_at(unscanned, 0);
        unsigned level = position_level(place.from);
        if (level >= LEVEL_COUNT || place.from >= queue->levels[level].offered) {
            ranges_remove(unscanned, place.from, level >= LEVEL_COUNT ? UINT64_MAX : level_start(level + 1));
            continue;
        }
        if (engine->work_budget == 0) {
            queue_wake(queue);
            return QUEUE_SCAN_WAITS;
        }
        place.to = MIN(place.to, queue->levels[level].offered);
        range_t run = rules->candidates ? candidates_next(rules->candidates, queue, place) : place;
        ranges_remove(unscanned, place.from, run.from);
        place.from = run.from;
        if (run.from == run.to)
            continue;
        range_t busy = ranges_next(&queue->busy, place.from);
        bool is_busy = busy.from == place.from;
        place.to = MIN(place.to, is_busy ? busy.to : busy.from);
        if (is_busy && rules->on_busy == BUSY_WAIT)
            return QUEUE_SCAN_WAITS;
        if (is_busy && rules->on_busy == BUSY_SKIP) {
            ranges_remove(unscanned, place.from, place.to);
            continue;
        }
        page_t *page = backlog_page_from(queue, place.from);
        if (!page || page->position > place.from) {
            if (!cross_gap(queue, unscanned, (range_t){place.from, page ? MIN(place.to, page->position) : place.to}))
                return QUEUE_SCAN_WAITS;
            continue;
        }
        uint32_t index = (uint32_t)(place.from - page->position);
        /* Look only a little past `most`, so that taking a few messages at a time from a long page stays cheap. */
        uint64_t most =
            MIN(page->marks[index] == MARK_GONE ? place.to : MIN(place.to, run.to), page_end(page)) - place.from;
        most = MIN(most, !page->groups ? rules->most + 64ULL : rules->mixes_groups ? MIXED_MOST : GROUPED_MOST);
        *found = (page_slice_t){page, index, count_alike(page, index, most)};
        if (!is_busy && pace_dead_letters(queue, *found))
            return QUEUE_SCAN_WAITS;
        uint32_t cost = 1 + (rules->selector ? found->count : 0);
        bool is_found = page_slice_mark(*found) != MARK_GONE &&
                        (is_busy || !(remove_if_noted(queue, found) || remove_if_undeliverable(queue, *found))) &&
                        narrow(found, rules, &engine->work_budget);
        engine_spend_work_budget(engine, cost);
        ranges_remove(unscanned, place.from, is_found ? page_slice_position(*found) : place.from + found->count);
        if (is_found)
            return QUEUE_SCAN_FOUND;
    }
    return QUEUE_SCAN_ENDED;
}

bool queue_scan_put_off_sweeps(queue_t *queue)
{
    engine_t *engine = queue->engine;
    if (queue->policy.on_expiry != ON_EXPIRY_DEAD_LETTER || !queue->subscription || queue->count == 0 ||
        engine->writes.free_space > write_batch_unsynced_bytes(engine))
        return false;
    /* If no dead letter is left to consume, making more is the only way in which space can come back. */
    const queue_t *dead_letters = queue_find(engine, engine->backlog->last_dead_letter_queue);
    if (!dead_letters || dead_letters->count == 0)
        return false;
    schedule_sweep_soon(queue);
    return true;
}

void queue_scan_recheck(queue_t *queue)
{
    page_slice_t none;
    queue_scan_next(queue, &queue->to_recheck, &(queue_scan_t){.finds_nothing = true, .most = BATCH_MAX_COUNT}, &none);
}
