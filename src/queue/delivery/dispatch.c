#include "queue/delivery/dispatch.h"

#include "queue/backlog/delivery_limit.h"
#include "queue/backlog/max_age.h"
#include "queue/backlog/queue_scan.h"
#include "queue/delivery/job.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/overflow.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/replacement.h"
#include "queue/delivery/selector_cursor.h"

enum { CANDIDATES = 8, DELIVERY_LIMIT_LEAST_STEP = 256, DELIVERY_LIMIT_LEAST_WINDOW = 32, GAP_MOST = 4096 };

typedef enum { STEP_MADE, STEP_NONE, STEP_WAITS } step_t;

void dispatch_ready(consumer_t *consumer)
{
    selector_cursor_t *cursor = consumer->cursor;
    if (!cursor)
        return;
    if (!list_is_linked(&consumer->ready_link))
        list_append(&cursor->ready, &consumer->ready_link);
    if (!ranges_are_empty(&consumer->reserved))
        list_append(&cursor->reserving, &consumer->reserving_link);
    cursor_wake(cursor);
}

/* Return how many messages the consumer can take. If it can take none, it is passed over until it asks. */
static uint32_t credit_of(consumer_t *consumer)
{
    prefetch_poll_acks(consumer);
    bool is_paused = consumer->queue->is_paused || consumer_is_paused(consumer);
    uint32_t credit = is_paused ? 0 : prefetch_credit(consumer);
    for (int tries = 0; credit == 0 && !is_paused && tries < 2 && !prefetch_ask_for_flow_request(consumer); tries++) {
        prefetch_poll_acks(consumer);
        credit = prefetch_credit(consumer);
    }
    if (credit == 0) {
        list_remove(&consumer->ready_link);
        list_remove(&consumer->reserving_link);
    }
    return credit;
}

/* Choose the next consumer in turn, but prefer one that is waiting to one that is busy. */
static consumer_t *choose(selector_cursor_t *cursor, uint32_t *credit_p)
{
    consumer_t *chosen = NULL;
    unsigned looked_at = 0;
    *credit_p = 1;
    LIST_EACH (consumer_t, consumer, &cursor->ready, ready_link) {
        uint32_t credit = credit_of(consumer);
        bool is_idle = credit > 0 && consumer->prefetched.count == 0 && prefetch_is_waiting(consumer);
        if (is_idle || (credit > 0 && !chosen)) {
            chosen = consumer;
            *credit_p = credit;
        }
        if (is_idle || (credit > 0 && ++looked_at == CANDIDATES))
            break;
    }
    return chosen;
}

delivery_range_t dispatch_hold(consumer_t *consumer, page_slice_t slice)
{
    delivery_range_t range = delivery_range_of(consumer->queue, slice);
    range.group = page_group(slice.page, slice.index);
    group_hold(consumer->queue, &range, consumer);
    return range;
}

/*
 * Send the first message group's messages. Those that follow go in the same batch, as long as this consumer may have
 * their message groups too.
 */
page_slice_t dispatch_send_local(consumer_t *consumer, page_slice_t slice)
{
    page_slice_t sent = {slice.page, slice.index, 0};
    delivery_range_t range;
    do {
        page_slice_t part = page_slice_of_first_group(slice);
        range = dispatch_hold(consumer, part);
        prefetch_add(consumer, &range);
        sent.count += part.count;
        slice.index += part.count;
        slice.count -= part.count;
    } while (slice.count > 0 && group_is_open_to(consumer, page_group(slice.page, slice.index)) &&
             prefetch_credit(consumer) >= slice.count);
    batch_t batch = page_slice_batch(sent);
    batch.expires_ms = range.expires_ms;
    prefetch_send_added(consumer, range.delivery_count, &batch);
    return sent;
}

/*
 * Return how far ahead of the slice the delivery limit should be: twice the consumer's window. A selective consumer's
 * messages lie far apart, so in a backlog its window spans that many more positions.
 */
static uint64_t delivery_limit_step(const consumer_t *consumer, page_slice_t slice)
{
    const selector_cursor_t *cursor = consumer->cursor;
    uint64_t position = page_slice_position(slice);
    uint64_t step = DELIVERY_LIMIT_LEAST_STEP + 2ULL * consumer->pace.window;
    if (!cursor->selector || cursor->sent_end == 0 || position <= cursor->sent_end ||
        position_level(position) != position_level(cursor->sent_end))
        return step;
    uint64_t gap = MIN((position - cursor->sent_end) / slice.count, GAP_MOST);
    uint64_t backlog = consumer->queue->levels[position_level(position)].offered - position;
    return step + MIN(2 * gap * MAX(consumer->pace.window, DELIVERY_LIMIT_LEAST_WINDOW), 2 * backlog);
}

static step_t deliver(consumer_t *consumer, page_slice_t slice, ranges_t *unscanned)
{
    queue_t *queue = consumer->queue;
    selector_cursor_t *cursor = consumer->cursor;
    uint64_t position = page_slice_position(slice);
    uint64_t most = MAX(slice.count / cursor->consumer_count, MIN(slice.count, 16));
    uint64_t suspect = queue->levels[position_level(position)].suspect;
    if (position < suspect)
        most = MIN(most, suspect - position);
    if (slice.page->batch.envelope.persistent) {
        uint64_t synced_limit = delivery_limit_extend(queue, position, delivery_limit_step(consumer, slice));
        most = MIN(most, synced_limit);
    }
    if (most == 0)
        return STEP_WAITS;
    slice.count = (uint32_t)most;
    slice = consumer->ops->deliver(consumer, slice);
    queue_scan_pass(unscanned, slice);
    cursor->highest_sent = MAX(cursor->highest_sent, position);
    cursor->sent_end = position + slice.count;
    list_append(&cursor->ready, &consumer->ready_link);
    pull_answer(consumer, true);
    return STEP_MADE;
}

/* Deliver the messages that are reserved for their message groups' consumers, up to position `limit`. */
static step_t serve_reserved(selector_cursor_t *cursor, uint64_t limit)
{
    LIST_EACH (consumer_t, consumer, &cursor->reserving, reserving_link) {
        uint32_t credit = credit_of(consumer);
        page_slice_t found;
        if (credit == 0 || ranges_at(&consumer->reserved, 0).from > limit)
            continue;
        /* Reading a delivery log can free a message group, which makes earlier positions available again. */
        if (ranges_at(&cursor->unscanned, 0).from < limit)
            return STEP_MADE;
        queue_scan_t rules = {.selector = cursor->selector, .most = credit};
        queue_scan_result_t result = queue_scan_next(cursor->queue, &consumer->reserved, &rules, &found);
        if (result == QUEUE_SCAN_WAITS)
            return STEP_WAITS;
        if (result == QUEUE_SCAN_ENDED) {
            list_remove(&consumer->reserving_link);
        } else if (!group_belongs_to(consumer, page_group(found.page, found.index))) {
            queue_scan_pass(&consumer->reserved, found);
            return STEP_MADE;
        } else if (page_slice_position(found) <= limit) {
            return deliver(consumer, found, &consumer->reserved);
        }
    }
    return STEP_NONE;
}

/*
 * Return the last position that the consumer has prefetched. Recalling from a remote consumer is slow, so for one of
 * those only the priority level counts.
 */
static uint64_t last_prefetched(const consumer_t *consumer)
{
    uint64_t last = 0;
    for (uint32_t i = 0; i < consumer->prefetched.list.count; i++)
        last = MAX(last, delivery_ranges_at(&consumer->prefetched, i)->position);
    return consumer->ops->is_remote ? level_start(position_level(last)) : last;
}

/* Recall every prefetch that the message at `position` should precede. */
static void overtake(selector_cursor_t *cursor, uint64_t position)
{
    cursor->highest_sent = 0;
    LIST_EACH (consumer_t, consumer, &cursor->consumers, cursor_link) {
        prefetch_poll_acks(consumer);
        uint64_t last = last_prefetched(consumer);
        if (last > position)
            prefetch_recall(consumer);
        else
            cursor->highest_sent = MAX(cursor->highest_sent, last);
    }
}

static step_t serve_next(selector_cursor_t *cursor)
{
    step_t step = serve_reserved(cursor, ranges_at(&cursor->unscanned, 0).from);
    if (step != STEP_NONE || ranges_are_empty(&cursor->unscanned))
        return step;
    queue_scan_t rules = {.selector = cursor->selector,
                          .candidates = cursor->index ? &cursor->candidates : NULL,
                          .mixes_groups = !cursor->selector && !cursor_is_contested(cursor)};
    consumer_t *consumer = choose(cursor, &rules.most);
    uint64_t first = ranges_at(&cursor->unscanned, 0).from;
    if (!consumer && first >= cursor->highest_sent)
        return STEP_NONE;
    page_slice_t found;
    queue_scan_result_t result = queue_scan_next(cursor->queue, &cursor->unscanned, &rules, &found);
    if (result != QUEUE_SCAN_FOUND)
        return result == QUEUE_SCAN_WAITS ? STEP_WAITS : STEP_MADE;
    uint64_t position = page_slice_position(found);
    uint64_t group = page_group(found.page, found.index);
    if (position > first && !list_is_empty(&cursor->reserving))
        return STEP_MADE;
    if (consumer && position >= cursor->highest_sent && group_is_open_to(consumer, group))
        return deliver(consumer, found, &cursor->unscanned);
    found = page_slice_of_first_group(found);
    if (group != 0 && !group_is_free(cursor->queue, group, found))
        queue_scan_pass(&cursor->unscanned, found);
    else if (position < cursor->highest_sent)
        overtake(cursor, position);
    else
        return consumer ? deliver(consumer, found, &cursor->unscanned) : STEP_NONE;
    return STEP_MADE;
}

/* Returns whether the cursor has more to do when the queue is next woken. */
static bool dispatch_cursor(selector_cursor_t *cursor)
{
    step_t step;
    while ((step = redeliveries_are_too_many(cursor->queue) ? STEP_NONE : serve_next(cursor)) == STEP_MADE)
        continue;
    if (step == STEP_NONE)
        pulls_review(cursor);
    if (cursor->index && ranges_are_empty(&cursor->unscanned))
        candidates_forget(&cursor->candidates);
    return step == STEP_WAITS;
}

void dispatch_set_paused(queue_t *queue, bool is_paused)
{
    queue_set_paused(queue, is_paused);
    queue_wake(queue);
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link) {
        if (!is_paused)
            dispatch_ready(consumer);
        else if (consumer->prefetched.count > 0)
            prefetch_recall(consumer);
    }
}

void dispatch_queue(queue_t *queue)
{
    if (!queue_scan_put_off_sweeps(queue)) {
        queue_scan_recheck(queue);
        max_age_review(queue);
    }
    if (replacement_work(queue) && jobs_work(queue) && overflow_drop_oldest(queue))
        queue->ops->work(queue);
}

void dispatch_to_consumers(queue_t *queue)
{
    if (!queue->engine->delivery->hooks->before_delivery(queue))
        return;
    queue_offer_fresh(queue);
    list_t waiting;
    list_init(&waiting);
    for (selector_cursor_t *cursor;
         (cursor = LIST_FRONT(&queue->delivery->awake_cursors, selector_cursor_t, awake_link));) {
        list_remove(&cursor->awake_link);
        if (dispatch_cursor(cursor))
            list_append(&waiting, &cursor->awake_link);
        /* The other cursors go first in the next round, so that a costly selector does not starve them. */
        if (queue->engine->work_budget == 0) {
            queue_wake(queue);
            break;
        }
    }
    LIST_EACH (selector_cursor_t, cursor, &waiting, awake_link)
        list_append(&queue->delivery->awake_cursors, &cursor->awake_link);
}
