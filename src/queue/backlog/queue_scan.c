#include "queue/backlog/queue_scan.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/dead_letter.h"

enum { LOAD_BYTES = 1 << 20, GROUPED_MOST = 16, MIXED_MOST = 256 };

static uint32_t count_alike(const page_t *page, uint32_t index, uint64_t most)
{
    uint32_t count = 1;
    while (count < most && page->marks[index + count] == page->marks[index])
        count++;
    return count;
}

/* Deal with a waiting stretch that must not be delivered. Returns whether it was one. */
static bool tidy(queue_t *queue, stretch_t stretch)
{
    const batch_t *batch = &stretch.page->batch;
    int64_t now_ms = queue->engine->now_ms;
    uint32_t max_deliveries = MIN(queue->policy.max_deliveries, MARK_MAX);
    if (batch->expires_ms <= now_ms) {
        queue->counters.expired += stretch.count;
    } else if (!queue_is_serving(queue) || position_level(stretch.page->position) == LEVEL_DELAYED) {
        return false;
    } else if (max_deliveries > 0 && stretch_mark(stretch) >= max_deliveries) {
        dead_letter_send(queue, stretch);
    } else if (batch->due_ms > now_ms) {
        /* It was to be forwarded with its delay, but this host has become the owner. */
        backlog_append(queue, stretch_copy(stretch, stretch_mark(stretch)), false);
    } else {
        return false;
    }
    backlog_remove_stretch(queue, stretch);
    return true;
}

/* Narrow the stretch to its first matches. False when there is none. */
static bool narrow(stretch_t *stretch, const walk_t *walk)
{
    const page_t *page = stretch->page;
    uint32_t end = stretch->index + stretch->count;
    uint32_t first = walk->finds_nothing ? end : stretch->index;
    while (first < end && !page_matches(page, first, walk->selector))
        first++;
    if (first == end)
        return false;
    uint32_t count = MIN(end - first, walk->most);
    if (walk->selector) {
        uint32_t alike = 1;
        while (alike < count && page_matches(page, first + alike, walk->selector))
            alike++;
        count = alike;
    }
    *stretch = (stretch_t){stretch->page, first, count};
    if (!walk->mixes_groups)
        *stretch = stretch_of_first_group(*stretch);
    return true;
}

/* `place` starts where no page in memory is. Pass over it, or read it. Returns whether the walk can go on. */
static bool cross_gap(queue_t *queue, ranges_t *places, range_t place)
{
    uint64_t paged = ranges_next(&queue->paged, place.from).from;
    ranges_remove(places, place.from, MIN(paged, place.to));
    if (paged > place.from)
        return true;
    backlog_load(queue, paged, LOAD_BYTES);
    return false;
}

walk_result_t walk_next(queue_t *queue, ranges_t *places, const walk_t *walk, stretch_t *found)
{
    engine_t *engine = queue->engine;
    while (!ranges_are_empty(places)) {
        range_t place = ranges_at(places, 0);
        unsigned level = position_level(place.from);
        if (level >= LEVEL_COUNT || place.from >= queue->levels[level].offered) {
            ranges_remove(places, place.from, level >= LEVEL_COUNT ? UINT64_MAX : level_start(level + 1));
            continue;
        }
        if (engine->effort == 0) {
            queue_wake(queue);
            return WALK_WAITS;
        }
        place.to = MIN(place.to, queue->levels[level].offered);
        range_t busy = ranges_next(&queue->busy, place.from);
        bool is_busy = busy.from == place.from;
        place.to = MIN(place.to, is_busy ? busy.to : busy.from);
        if (is_busy && walk->on_busy == BUSY_WAIT)
            return WALK_WAITS;
        if (is_busy && walk->on_busy == BUSY_SKIP) {
            ranges_remove(places, place.from, place.to);
            continue;
        }
        page_t *page = backlog_page_from(queue, place.from);
        if (!page || page->position > place.from) {
            if (!cross_gap(queue, places, (range_t){place.from, page ? MIN(place.to, page->position) : place.to}))
                return WALK_WAITS;
            continue;
        }
        uint32_t index = (uint32_t)(place.from - page->position);
        /* A little past `most`, so that taking few at a time from a long page stays cheap. */
        uint64_t most = MIN(place.to, page_end(page)) - place.from;
        most = MIN(most, !page->groups ? walk->most + 64ULL : walk->mixes_groups ? MIXED_MOST : GROUPED_MOST);
        *found = (stretch_t){page, index, count_alike(page, index, most)};
        place.to = place.from + found->count;
        engine_spend_effort(engine, 1 + (walk->selector ? found->count : 0));
        if (stretch_mark(*found) != MARK_GONE && (is_busy || !tidy(queue, *found)) && narrow(found, walk)) {
            ranges_remove(places, place.from, stretch_position(*found));
            return WALK_FOUND;
        }
        ranges_remove(places, place.from, place.to);
    }
    return WALK_ENDED;
}

void walk_tidy(queue_t *queue)
{
stretch_t none;
walk_next(queue, &queue->untidy, &(walk_t){.finds_nothing = true, .most = BATCH_MAX_COUNT}, &none);
}
