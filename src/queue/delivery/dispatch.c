#include "queue/delivery/dispatch.h"

#include "queue/backlog/delivery_limit.h"
#include "queue/backlog/queue_scan.h"
#include "queue/delivery/job.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/overflow.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/pull.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/selector_cursor.h"

enum { CANDIDATES = 8, HORIZON_LEAST_STEP = 256 };

typedef enum { STEP_MADE, STEP_NONE, STEP_WAITS } step_t;

void dispatch_ready(consumer_t *consumer)
{
    view_t *view = consumer->view;
    if (!view)
        return;
    if (!list_is_linked(&consumer->ready_link))
        list_append(&view->ready, &consumer->ready_link);
    if (!ranges_are_empty(&consumer->reserved))
        list_append(&view->reserving, &consumer->reserving_link);
    view_wake(view);
}

/* How many it can take. If none, it is left alone until it asks. */
static uint32_t room_of(consumer_t *consumer)
{
    prefetch_harvest(consumer);
    bool is_paused = consumer_is_paused(consumer);
    uint32_t room = is_paused ? 0 : prefetch_room(consumer);
    for (int tries = 0; room == 0 && !is_paused && tries < 2 && !prefetch_ask_for_flow_request(consumer); tries++) {
        prefetch_harvest(consumer);
        room = prefetch_room(consumer);
    }
    if (room == 0) {
        list_remove(&consumer->ready_link);
        list_remove(&consumer->reserving_link);
    }
    return room;
}

/* The next in turn, but one that is waiting comes before one that is busy. */
static consumer_t *choose(view_t *view, uint32_t *room_p)
{
    consumer_t *chosen = NULL;
    unsigned looked_at = 0;
    *room_p = 1;
    LIST_EACH (consumer_t, consumer, &view->ready, ready_link) {
        uint32_t room = room_of(consumer);
        bool is_idle = room > 0 && consumer->prefetched.count == 0 && prefetch_is_waiting(consumer);
        if (is_idle || (room > 0 && !chosen)) {
            chosen = consumer;
            *room_p = room;
        }
        if (is_idle || (room > 0 && ++looked_at == CANDIDATES))
            break;
    }
    return chosen;
}




span_t dispatch_hold(consumer_t *consumer, stretch_t stretch)
{
    span_t span = span_of(consumer->queue, stretch);
    span.group = page_group(stretch.page, stretch.index);
    group_hold(consumer->queue, &span, consumer);
    return span;
}

/* Send the first group's messages, and in the same run those that follow as far as their groups are open to it. */
stretch_t dispatch_send_local(consumer_t *consumer, stretch_t stretch)
{
    stretch_t sent = {stretch.page, stretch.index, 0};
    span_t span;
    do {
        stretch_t part = stretch_of_first_group(stretch);
        span = dispatch_hold(consumer, part);
        prefetch_add(consumer, &span);
        sent.count += part.count;
        stretch.index += part.count;
        stretch.count -= part.count;
    } while (stretch.count > 0 && group_is_open_to(consumer, page_group(stretch.page, stretch.index)) &&
             prefetch_room(consumer) >= stretch.count);
    batch_t batch = stretch_batch(sent);
    prefetch_send_added(consumer, span.delivery_count, &batch);
    return sent;
}

static step_t deliver(consumer_t *consumer, stretch_t stretch, ranges_t *places)
{
    queue_t *queue = consumer->queue;
    view_t *view = consumer->view;
    uint64_t position = stretch_position(stretch);
    uint64_t most = MAX(stretch.count / view->consumer_count, MIN(stretch.count, 16));
    uint64_t suspect = queue->levels[position_level(position)].suspect;
    if (position < suspect)
        most = MIN(most, suspect - position);
    if (stretch.page->batch.envelope.persistent) {
        uint64_t cleared = within_horizon(queue, position, HORIZON_LEAST_STEP + 2ULL * consumer->pace.window);
        most = MIN(most, cleared);
    }
    if (most == 0)
        return STEP_WAITS;
    stretch.count = (uint32_t)most;
    stretch = consumer->ops->deliver(consumer, stretch);
    walk_pass(places, stretch);
    view->highest_sent = MAX(view->highest_sent, position);
    list_append(&view->ready, &consumer->ready_link);
    pull_answer(consumer, true);
    return STEP_MADE;
}

/* Serve what was set aside for groups' consumers, as far as it comes before `limit`. */
static step_t serve_reserved(view_t *view, uint64_t limit)
{
    LIST_EACH (consumer_t, consumer, &view->reserving, reserving_link) {
        uint32_t room = room_of(consumer);
        stretch_t found;
        if (room == 0 || ranges_at(&consumer->reserved, 0).from > limit)
            continue;
        /* Reading a ledger can free a group, and so offer earlier places. */
        if (ranges_at(&view->places, 0).from < limit)
            return STEP_MADE;
        walk_t walk = {.selector = view->selector, .most = room};
        walk_result_t result = walk_next(view->queue, &consumer->reserved, &walk, &found);
        if (result == WALK_WAITS)
            return STEP_WAITS;
        if (result == WALK_ENDED) {
            list_remove(&consumer->reserving_link);
        } else if (!group_belongs_to(consumer, page_group(found.page, found.index))) {
            walk_pass(&consumer->reserved, found);
            return STEP_MADE;
        } else if (stretch_position(found) <= limit) {
            return deliver(consumer, found, &consumer->reserved);
        }
    }
    return STEP_NONE;
}

/* The last position that it has prefetched. A recall takes a lent consumer long, so for it only priority counts. */
static uint64_t last_prefetched(const consumer_t *consumer)
{
    uint64_t last = 0;
    for (uint32_t i = 0; i < consumer->prefetched.list.count; i++)
        last = MAX(last, spans_at(&consumer->prefetched, i)->position);
    return consumer->ops->is_remote ? level_start(position_level(last)) : last;
}

/* Recall every prefetch that the message at `position` should precede. */
static void overtake(view_t *view, uint64_t position)
{
    view->highest_sent = 0;
    LIST_EACH (consumer_t, consumer, &view->consumers, view_link) {
        prefetch_harvest(consumer);
        uint64_t last = last_prefetched(consumer);
        if (last > position)
            prefetch_recall(consumer);
        else
            view->highest_sent = MAX(view->highest_sent, last);
    }
}

static step_t serve_next(view_t *view)
{
    step_t step = serve_reserved(view, ranges_at(&view->places, 0).from);
    if (step != STEP_NONE || ranges_are_empty(&view->places))
        return step;
    walk_t walk = {.selector = view->selector, .mixes_groups = !view->selector && !view_is_contested(view)};
    consumer_t *consumer = choose(view, &walk.most);
    uint64_t first = ranges_at(&view->places, 0).from;
    if (!consumer && first >= view->highest_sent)
        return STEP_NONE;
    stretch_t found;
    walk_result_t result = walk_next(view->queue, &view->places, &walk, &found);
    if (result != WALK_FOUND)
        return result == WALK_WAITS ? STEP_WAITS : STEP_MADE;
    uint64_t position = stretch_position(found);
    uint64_t group = page_group(found.page, found.index);
    if (position > first && !list_is_empty(&view->reserving))
        return STEP_MADE;
    if (consumer && position >= view->highest_sent && group_is_open_to(consumer, group))
        return deliver(consumer, found, &view->places);
    found = stretch_of_first_group(found);
    if (group != 0 && !group_is_free(view->queue, group, found))
        walk_pass(&view->places, found);
    else if (position < view->highest_sent)
        overtake(view, position);
    else
        return consumer ? deliver(consumer, found, &view->places) : STEP_NONE;
    return STEP_MADE;
}

/* Returns whether it has more to do once the queue is woken. */
static bool dispatch_view(view_t *view)
{
    step_t step;
    while ((step = rests_are_too_many(view->queue) ? STEP_NONE : serve_next(view)) == STEP_MADE)
        continue;
    if (step == STEP_NONE)
        pulls_review(view);
    return step == STEP_WAITS;
}

void dispatch_queue(queue_t *queue)
{
    walk_tidy(queue);
if (jobs_work(queue) && overflow_drop_oldest(queue)) queue->ops->work(queue);
}

void dispatch_to_consumers(queue_t *queue)
{
queue->engine->delivery->hooks->before_delivery(queue);
    list_t waiting;
    list_init(&waiting);
    for (view_t *view; (view = LIST_FRONT(&queue->delivery->awake_views, view_t, awake_link));) {
        list_remove(&view->awake_link);
        if (dispatch_view(view))
            list_append(&waiting, &view->awake_link);
    }
    LIST_EACH (view_t, view, &waiting, awake_link)
        list_append(&queue->delivery->awake_views, &view->awake_link);
}
