/*
 * Checks the engine's invariants. Once it has started, they hold between any two calls from its driver.
 *
 * 1. A queue's `held` is the size of `busy`, and only busy positions are `absent`.
 * 2. No position is held twice, and every range that a consumer or a redelivery delay holds is busy.
 * 3. Every held position that is not absent has a message, so `count` is at least their number.
 * 4. `count`, `delayed` and `bytes` cover all cached messages, and an empty queue has no bytes.
 * 5. When all changes are synced, those three equal the store's totals plus what only the cache has.
 * 6. Cached pages are in order and do not overlap, each has `live` messages, and `cached_bytes` is their memory
 *    plus that of each source. A source knows how many of its views are cached, and they have its id and messages.
 * 7. A consumer's `settled` and `unacked` add up to `delivered`, and a list of ranges has the totals of its members.
 * 8. A queue's index has all its redelivery delays, in order of position.
 * 9. A consumer of a paused queue has nothing prefetched, unless that is being recalled.
 * 10. The last values are all in the table, in the order of their notices, and `key_bytes` covers their memory.
 * 11. A connection's close waits for all that its consumers' closes do, and none waits past the open write batch.
 * 12. A segment of a message index has exactly the cached messages of its span, and `segment_bytes` is their memory.
 * 13. Each cursor has counted its rivals, and its candidates include every cached message that its selector matches.
 * 14. A queue's failure notes are in order of position, one to a message, and `failure_note_bytes` is their size.
 *     Only a proxy has notes without having messages.
 */
#include "queue/backlog/backlog.h"
#include "queue/backlog/failure_note.h"
#include "queue/backlog/message_index.h"
#include "queue/backlog/state.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/selector_cursor.h"
#include "queue/delivery/state.h"
#include "queue/values/value.h"

#define REQUIRE(condition, queue)                                                               \
    do {                                                                                        \
        if (!(condition))                                                                       \
            return error_set(ZJMS_ECORRUPT, "%s breaks the invariant %s", (queue), #condition); \
    } while (0)

static uint64_t size_of(const ranges_t *set)
{
    uint64_t size = 0;
    for (uint32_t i = 0; i < ranges_count(set); i++)
        size += ranges_at(set, i).to - ranges_at(set, i).from;
    return size;
}

static bool covers(const ranges_t *set, uint64_t from, uint64_t to)
{
    range_t next = ranges_next(set, from);
    return next.from == from && next.to >= to;
}

/* Remove the range from `unclaimed`, and return whether all of it was there. */
static bool claim_range(ranges_t *unclaimed, const delivery_range_t *range)
{
    bool is_unclaimed = covers(unclaimed, range->position, delivery_range_end(range));
    ranges_remove(unclaimed, range->position, delivery_range_end(range));
    return is_unclaimed;
}

static bool claim_ranges(ranges_t *unclaimed, const queue_t *queue, const delivery_ranges_t *ranges)
{
    for (uint32_t i = 0; i < ranges->list.count; i++)
        if (delivery_ranges_at(ranges, i)->queue == queue->number &&
            !claim_range(unclaimed, delivery_ranges_at(ranges, i)))
            return false;
    return true;
}

static bool has_one_holder_each(const queue_t *queue)
{
    ranges_t unclaimed = {0};
    ranges_add_all(&unclaimed, &queue->busy);
    bool is_sound = true;
    /* A remote consumer's ranges only duplicate those of a loan. */
    LIST_EACH (const consumer_t, consumer, &queue->engine->delivery->consumers, link)
        is_sound = is_sound && (consumer->ops->is_remote || (claim_ranges(&unclaimed, queue, &consumer->unacked) &&
                                                             claim_ranges(&unclaimed, queue, &consumer->prefetched)));
    LIST_EACH (const redelivery_t, redelivery, &queue->delivery->redeliveries, link)
        is_sound = is_sound && claim_range(&unclaimed, &redelivery->delivery_range);
    ranges_free(&unclaimed);
    return is_sound;
}

static void add_page(totals_t *totals, const page_t *page)
{
    totals->count += page->live;
    totals->delayed += position_level(page->position) == LEVEL_DELAYED ? page->live : 0;
    totals->bytes += (uint64_t)page->live * page->mean_size;
}

static uint32_t count_live(const page_t *page)
{
    uint32_t live = 0;
    for (uint32_t i = 0; i < page->batch.count; i++)
        live += page->marks[i] != MARK_GONE;
    return live;
}

static zjms_err_t check_totals(const queue_t *queue, const totals_t *stored)
{
    totals_t cached = {0};
    totals_t all = stored ? *stored : cached;
    for (const level_t *level = queue->levels; level < queue->levels + LEVEL_COUNT; level++) {
        uint64_t end = 0;
        for (uint32_t i = 0; i < level->pages.count; i++) {
            const page_t *page = *DEQUE_AT(page_t *, &level->pages, i);
            REQUIRE(page->position >= end && page->live > 0 && page->live == count_live(page), queue->name);
            end = page_end(page);
            add_page(&cached, page);
            if (!page->is_stored)
                add_page(&all, page);
        }
    }
    REQUIRE(queue->count >= cached.count && queue->bytes >= cached.bytes && queue->count >= queue->delayed,
            queue->name);
    REQUIRE(queue->count > 0 || queue->bytes == 0, queue->name);
    REQUIRE(!stored || (queue->count == all.count && queue->delayed == all.delayed && queue->bytes == all.bytes),
            queue->name);
    return ZJMS_OK;
}

static zjms_err_t check_held(const queue_t *queue)
{
    REQUIRE(queue->held == size_of(&queue->busy), queue->name);
    for (uint32_t i = 0; i < ranges_count(&queue->absent); i++)
        REQUIRE(covers(&queue->busy, ranges_at(&queue->absent, i).from, ranges_at(&queue->absent, i).to), queue->name);
    REQUIRE(has_one_holder_each(queue), queue->name);
    REQUIRE(queue->role == ROLE_PROXY || queue->count + size_of(&queue->absent) >= queue->held, queue->name);
    return ZJMS_OK;
}

static zjms_err_t check_delays_and_pause(const queue_t *queue)
{
    const deque_t *index = &queue->delivery->redeliveries_by_position;
    REQUIRE(index->count == queue->delivery->redelivery_count, queue->name);
    uint64_t end = 0;
    for (uint32_t i = 0; i < index->count; i++) {
        const delivery_range_t *range = &(*DEQUE_AT(redelivery_t *, index, i))->delivery_range;
        REQUIRE(range->position >= end, queue->name);
        end = delivery_range_end(range);
    }
    LIST_EACH (const consumer_t, consumer, &queue->delivery->consumers, queue_link)
        REQUIRE(!queue->is_paused || consumer->prefetched.count == 0 || consumer->is_recalling, queue->name);
    return ZJMS_OK;
}

static zjms_err_t check_failure_notes(const queue_t *queue)
{
    uint64_t end = 0;
    size_t bytes = 0;
    for (uint32_t i = 0; i < queue->failure_notes.count; i++) {
        const failure_note_t *note = DEQUE_AT(failure_note_t, &queue->failure_notes, i);
        REQUIRE(note->position >= end, queue->name);
        end = note->position + 1;
        bytes += failure_note_size(note);
    }
    REQUIRE(bytes == queue->failure_note_bytes, queue->name);
    REQUIRE(bytes == 0 || queue->role == ROLE_PROXY || queue->count + queue->held > 0, queue->name);
    return ZJMS_OK;
}

static bool misses_no_match(selector_cursor_t *cursor)
{
    range_t span = cursor->candidates.span;
    for (uint64_t position = span.from; position < span.to;) {
        range_t run = candidates_next(&cursor->candidates, cursor->queue, (range_t){position, span.to});
        for (; position < run.from; position++) {
            const page_t *page = backlog_page_from(cursor->queue, position);
            if (page && page->position <= position && page->marks[position - page->position] != MARK_GONE &&
                page_matches(page, (uint32_t)(position - page->position), cursor->selector, &(uint32_t){0}))
                return false;
        }
        position = run.to;
    }
    return true;
}

static zjms_err_t check_selectors(queue_t *queue, uint64_t *segment_bytes_p)
{
    REQUIRE(message_indexes_are_sound(queue, segment_bytes_p), queue->name);
    LIST_EACH (selector_cursor_t, cursor, &queue->delivery->cursors, link) {
        uint32_t rival_count = 0;
        LIST_EACH (const selector_cursor_t, other, &queue->delivery->cursors, link)
            rival_count += other != cursor && cursors_are_rivals(cursor, other);
        REQUIRE(cursor->rival_count == rival_count && misses_no_match(cursor), queue->name);
    }
    return ZJMS_OK;
}

static bool adds_up(const delivery_ranges_t *ranges)
{
    uint64_t count = 0;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < ranges->list.count; i++) {
        count += delivery_ranges_at(ranges, i)->count;
        bytes += (uint64_t)delivery_ranges_at(ranges, i)->count * delivery_ranges_at(ranges, i)->mean_size;
    }
    return count == ranges->count && bytes == ranges->bytes;
}

static zjms_err_t check_last_values(const engine_t *engine)
{
    const values_state_t *all = engine->values;
    uint64_t count = 0, memory = 0, notice = 0;
    LIST_EACH (const kept_value_t, value, &all->values, link) {
        REQUIRE(key_table_lookup(&all->table, value->key) == value && value->notice > notice, "a last value");
        REQUIRE(value->size <= value->capacity && value->is_stored == value->persistent, "a last value");
        notice = value->notice;
        memory += value_memory(value);
        count++;
    }
    REQUIRE(count == all->table.count && memory <= engine->key_bytes, "the table of last values");
    return ZJMS_OK;
}

static int compare_sources(const void *left, const void *right)
{
    uint64_t a = (*(const page_t *const *)left)->shared_id, b = (*(const page_t *const *)right)->shared_id;
    return (a > b) - (a < b);
}

/* `list` has the source of each cached view. Returns false if their counts are wrong, or two have the same id. */
static bool add_sources(const buffer_t *list, uint64_t *memory)
{
    const page_t **sources = (const page_t **)(void *)list->data;
    size_t count = list->size / sizeof(page_t *);
    if (count > 1)
        qsort((void *)sources, count, sizeof(page_t *), compare_sources);
    for (size_t from = 0, to = 0; from < count; from = to) {
        const page_t *source = sources[from];
        while (to < count && sources[to]->shared_id == source->shared_id)
            to++;
        if (source->cached_views != to - from || source->holders < to - from || source->holders > to - from + 1)
            return false;
        *memory += source->memory;
    }
    return true;
}

static zjms_err_t check_cache(const engine_t *engine)
{
    uint64_t memory = 0;
    buffer_t sources = {0};
    bool views_are_sound = true;
    LIST_EACH (const page_t, page, &engine->backlog->cache, link) {
        memory += page->memory;
        if (!page->source)
            continue;
        buffer_append(&sources, (const void *)&page->source, sizeof(page_t *));
        views_are_sound = views_are_sound && page->shared_id != 0 && page->shared_id == page->source->shared_id &&
                          page->batch.messages.data == page->source->batch.messages.data;
    }
    views_are_sound = views_are_sound && add_sources(&sources, &memory);
    buffer_free(&sources);
    REQUIRE(views_are_sound && engine->backlog->cached_bytes == memory, "the cache");
    return ZJMS_OK;
}

zjms_err_t engine_check(const engine_t *self, totals_t (*stored)(void *user, uint64_t queue), void *user)
{
    bool is_synced = stored && engine_is_synced(self, write_batch_pending(self));
    uint64_t segment_bytes = 0;
    LIST_EACH (queue_t, queue, &self->backlog->queues, link) {
        totals_t totals = is_synced ? stored(user, queue->number) : (totals_t){0};
        zjms_err_t err = check_held(queue);
        if (err != ZJMS_OK || (err = check_delays_and_pause(queue)) != ZJMS_OK ||
            (err = check_failure_notes(queue)) != ZJMS_OK ||
            (err = check_selectors(queue, &segment_bytes)) != ZJMS_OK ||
            (err = check_totals(queue, is_synced ? &totals : NULL)) != ZJMS_OK)
            return err;
    }
    REQUIRE(self->backlog->segment_bytes == segment_bytes, "the message indexes");
    zjms_err_t err = check_cache(self);
    if (err != ZJMS_OK)
        return err;
    LIST_EACH (const consumer_t, consumer, &self->delivery->consumers, link) {
        REQUIRE(consumer->settled + consumer->unacked.count == consumer->delivered, "a consumer");
        REQUIRE(adds_up(&consumer->unacked) && adds_up(&consumer->prefetched), "a consumer");
        const uint64_t *waits = consumer->connection->write_batches;
        REQUIRE(consumer->write_batch <= waits[SYNC_SETTLEMENTS] && waits[SYNC_SETTLEMENTS] <= waits[SYNC_ALL] &&
                    waits[SYNC_ALL] <= write_batch_next(self),
                "a consumer");
    }
    return check_last_values(self);
}
