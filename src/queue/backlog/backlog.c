#include "queue/backlog/backlog.h"

#include "queue/backlog/failure_note.h"
#include "queue/backlog/message_index.h"
#include "queue/backlog/schedule.h"
#include "queue/backlog/shared_body.h"
#include "queue/core/write_batch.h"

/* Settled ranges are merged before they are stored, unless there are more than this. */
enum { GONE_RANGES_MOST = 256 };

enum { PRELOAD_DISTANCE = 4 };

/* A load is a read in progress. Its rows will lack later changes, so those are noted here and applied on arrival. */
struct load {
    uint64_t from;
    uint64_t row_bytes;
    deque_t markings;
    ranges_t evicted;
};

typedef struct {
    range_t range;
    uint16_t mark;
} marking_t;

typedef struct {
    queue_t *queue;
    marking_t marking;
} queue_marking_t;

typedef struct {
    uint64_t queue;
    range_t range;
} arrivals_t;

static page_t *page_at(const deque_t *pages, uint32_t index)
{
    return index < pages->count ? *DEQUE_AT(page_t *, pages, index) : NULL;
}

static uint64_t end_at(const deque_t *pages, uint32_t index)
{
    return page_end(page_at(pages, index));
}

static bool is_first_ending_after(const deque_t *pages, uint32_t index, uint64_t position)
{
    return index <= pages->count && (index == pages->count || end_at(pages, index) > position) &&
           (index == 0 || end_at(pages, index - 1) <= position);
}

/* A binary search of many small pages misses the CPU cache at each step, so the likely indexes are tried first. */
static uint32_t first_ending_after(level_t *level, uint64_t position)
{
    const deque_t *pages = &level->pages;
    if (is_first_ending_after(pages, 0, position))
        return 0;
    if (is_first_ending_after(pages, pages->count, position))
        return pages->count;
    if (!is_first_ending_after(pages, level->last_index, position) &&
        !is_first_ending_after(pages, ++level->last_index, position))
        level->last_index = deque_first_ending_after(pages, position, end_at);
    return level->last_index;
}

page_t *backlog_page_from(queue_t *queue, uint64_t position)
{
    level_t *level = &queue->levels[position_level(position)];
    uint32_t index = first_ending_after(level, position);
    /* Callers go through the pages in order, and in a long backlog each has left the CPU's cache. */
    const page_t *later = page_at(&level->pages, index + PRELOAD_DISTANCE);
    if (later)
        page_preload(later);
    return page_at(&level->pages, index);
}

/* The page is in its level already. */
static void note_cached(queue_t *queue, page_t *page)
{
    page->queue = queue;
    list_append(&queue->engine->backlog->cache, &page->link);
    queue->engine->backlog->cached_bytes += page->memory;
    if (page->source && page->source->cached_views++ == 0)
        queue->engine->backlog->cached_bytes += page->source->memory;
    schedule_note_cached(queue, page);
}

/* The page is the newest of its level. */
static void cache_append(queue_t *queue, level_t *level, page_t *page)
{
    *DEQUE_INSERT(page_t *, &level->pages, level->pages.count) = page;
    note_cached(queue, page);
}

/* Add the first of these sorted pages, and those after it that fit in the same gap. Returns how many that is. */
static size_t cache_insert(queue_t *queue, page_t *const *pages, size_t count)
{
    unsigned number = position_level(pages[0]->position);
    level_t *level = &queue->levels[number];
    uint32_t index = first_ending_after(level, pages[0]->position), fitting = 0;
    const page_t *next = page_at(&level->pages, index);
    for (uint64_t from = 0, to = next ? next->position : level_start(number + 1);
         fitting < count && pages[fitting]->position >= from && page_end(pages[fitting]) <= to;)
        from = page_end(pages[fitting++]);
    if (!deque_try_insert_many(&level->pages, sizeof(page_t *), index, fitting))
        abort();
    for (uint32_t i = 0; i < fitting; i++)
        note_cached(queue, *DEQUE_AT(page_t *, &level->pages, index + i) = pages[i]);
    return fitting;
}

static void cache_drop(page_t *page)
{
    level_t *level = &page->queue->levels[position_level(page->position)];
    uint32_t index = first_ending_after(level, page->position);
    DEQUE_ERASE(page_t *, &level->pages, index, 1);
    level->last_index -= index < level->last_index;
    page->queue->engine->backlog->cached_bytes -= page->memory;
    if (page->source && --page->source->cached_views == 0)
        page->queue->engine->backlog->cached_bytes -= page->source->memory;
    page_destroy(page);
}

/* A view is stored without its marks. */
static void store_page(queue_t *queue, page_t *page)
{
    if (page->source || (page->shared_id != 0 && !page_has_marks(page)))
        shared_body_put(queue, page);
    else
        page_pack_put(write_batch_changes(queue->engine), page, queue->number);
    page->is_stored = true;
    queue->rows_write_batch = write_batch_next(queue->engine);
}

static void note_paged(queue_t *queue, const page_t *page)
{
    ranges_add_roughly(&queue->paged, page->position, page_end(page));
    if (queue->load)
        ranges_add(&queue->load->evicted, page->position, page_end(page));
    schedule_note_paged(queue->engine, page);
}

static void store_mark(queue_t *queue, range_t range, bool persistent, uint16_t mark)
{
    bool is_gone = mark == MARK_GONE;
    buffer_t *out = write_batch_change(queue->engine, is_gone ? CHANGE_SETTLE : CHANGE_MARK, is_gone ? 4 : 5);
    pack_uint(out, queue->number);
    pack_bool(out, persistent);
    pack_uint(out, range.from);
    pack_uint(out, range.to);
    if (!is_gone)
        pack_uint(out, mark);
}

static void collect_marks(const page_t *page, deque_t *markings)
{
    for (uint32_t from = 0, to = 0; from < page->batch.count; from = to) {
        while (to < page->batch.count && page->marks[to] == page->marks[from])
            to++;
        if (page->marks[from] != 0)
            *DEQUE_INSERT(queue_marking_t, markings, markings->count) =
                (queue_marking_t){page->queue, {{page->position + from, page->position + to}, page->marks[from]}};
    }
}

/*
 * The views of one page are stored together and their marks afterwards, so that they make one change. Any other way
 * would put all the messages in the write batch again for each view, which the cache counts as only a few bytes.
 */
void backlog_trim_cache(engine_t *engine, uint64_t other_bytes)
{
    /* The other half of max_memory is for transactions, write batches and frames. */
    uint64_t budget = less_or_zero(engine->config.max_memory / 2, other_bytes / 2 + engine->backlog->segment_bytes);
    uint64_t stored_id = 0;
    deque_t markings = {0};
    LIST_EACH (page_t, page, &engine->backlog->cache, link) {
        if (engine->backlog->cached_bytes <= budget && (stored_id == 0 || page->shared_id != stored_id))
            break;
        if (!page->is_stored && engine->writes.free_space == 0)
            continue;
        if (!page->is_stored) {
            store_page(page->queue, page);
            stored_id = page->shared_id;
            if (page->source)
                collect_marks(page, &markings);
        }
        note_paged(page->queue, page);
        cache_drop(page);
    }
    for (uint32_t i = 0; i < markings.count; i++) {
        const queue_marking_t *entry = DEQUE_AT(queue_marking_t, &markings, i);
        store_mark(entry->queue, entry->marking.range, false, entry->marking.mark);
    }
    deque_free(&markings);
}

void backlog_open(queue_t *queue)
{
    for (unsigned i = 0; i < LEVEL_COUNT; i++)
        queue->levels[i].offered = queue->levels[i].end = level_start(i) + queue->engine->position_base;
}

static void load_destroy(engine_t *engine, struct load *load)
{
    if (!load)
        return;
    engine->backlog->load_row_bytes -= load->row_bytes;
    if (--engine->backlog->load_count == 0) {
        LIST_EACH (queue_t, queue, &engine->backlog->queues_to_load, load_link) {
            list_remove(&queue->load_link);
            queue_wake(queue);
        }
    }
    deque_free(&load->markings);
    ranges_free(&load->evicted);
    free(load);
}

void backlog_close(queue_t *queue)
{
    for (level_t *level = queue->levels; level < queue->levels + LEVEL_COUNT; level++) {
        while (level->pages.count > 0)
            cache_drop(page_at(&level->pages, level->pages.count - 1));
        deque_free(&level->pages);
    }
    message_indexes_free(queue);
    timer_cancel(&queue->engine->timers, &queue->expiry_timer);
    list_remove(&queue->load_link);
    load_destroy(queue->engine, queue->load);
    ranges_free(&queue->paged);
    ranges_free(&queue->damaged);
    list_remove(&queue->gone_record.link);
    ranges_free(&queue->gone[false]);
    ranges_free(&queue->gone[true]);
}

void backlog_restore(queue_t *queue, const totals_t *totals)
{
    queue->count = totals->count;
    queue->delayed = totals->delayed;
    queue->bytes = totals->bytes;
    for (unsigned i = 0; i < LEVEL_COUNT && totals->count > 0; i++)
        ranges_add(&queue->paged, level_start(i), level_start(i) + totals->next_counter);
}

void backlog_add_offered(const queue_t *queue, ranges_t *set, bool delayed_too)
{
    for (unsigned i = 0; i < (delayed_too ? LEVEL_COUNT : PRIORITY_COUNT) && queue->count > 0; i++)
        ranges_add(set, level_start(i), queue->levels[i].offered);
}

static void offer(queue_t *queue, uint64_t from, uint64_t to)
{
    queue->levels[position_level(from)].offered = to;
    queue_wake(queue);
    if (position_level(from) == LEVEL_DELAYED)
        return;
    if (queue->fresh.to != from) {
        queue_offer_fresh(queue);
        queue->fresh.from = from;
    }
    queue->fresh.to = to;
    /* Putting it off joins neighbours, and leaves the consumers' memory alone until it is needed. */
    if (queue->ops->is_outbox)
        queue_offer_fresh(queue);
}

/* Let consumers see all that arrived at one priority level in the write batch that was just synced. */
static void offer_synced(engine_t *engine, slice_t args)
{
    arrivals_t arrivals = ARGS_AS(arrivals_t, args);
    queue_t *queue = queue_find(engine, arrivals.queue);
    if (!queue)
        return;
    level_t *level = &queue->levels[position_level(arrivals.range.from)];
    if (level->arrivals && level->arrivals->data == args.data)
        level->arrivals = NULL;
    queue->unoffered--;
    offer(queue, arrivals.range.from, arrivals.range.to);
}

static void offer_when_synced(queue_t *queue, level_t *level, range_t range)
{
    engine_t *engine = queue->engine;
    if (level->arrivals && !level->arrivals->failed && on_sync_join(engine, level->arrivals)) {
        memcpy(level->arrivals->data + offsetof(arrivals_t, range.to), &range.to, sizeof range.to);
    } else {
        level->arrivals = on_sync(engine, offer_synced, ARGS(arrivals_t, queue->number, range));
        queue->unoffered++;
    }
    queue->arrivals_write_batch = write_batch_pending(engine);
}

static void append(queue_t *queue, page_t *page, bool must_sync, bool is_cached)
{
    engine_t *engine = queue->engine;
    /*
     * A message that is already due on arrival must not overtake those that came due earlier and are not yet released.
     */
    bool is_delayed =
        page->batch.due_ms > (queue->delayed > 0 ? BATCH_AT_ONCE : engine->now_ms) && queue_is_serving(queue);
    level_t *level = &queue->levels[is_delayed ? LEVEL_DELAYED : PRIORITY_COUNT - 1 - page->batch.envelope.priority];
    uint64_t from = page->position = level->end;
    uint64_t to = level->end = page_end(page);
    engine_note_position(engine, to);
    queue->count += page->live;
    queue->delayed += is_delayed ? page->live : 0;
    queue->bytes += (uint64_t)page->live * page->mean_size;
    must_sync = must_sync || page->batch.envelope.persistent;
    page->is_stored = false;
    if (page->batch.envelope.persistent || is_delayed)
        store_page(queue, page);
    if (is_delayed || !is_cached) {
        note_paged(queue, page);
        page_destroy(page);
    } else {
        cache_append(queue, level, page);
    }
    /*
     * If a message were delivered before its sync, a crash could make its sender resend it, and it would arrive twice.
     */
    if (!must_sync && queue->unoffered == 0)
        offer(queue, from, to);
    else
        offer_when_synced(queue, level, (range_t){from, to});
}

void backlog_append(queue_t *queue, page_t *page, bool must_sync)
{
    append(queue, page, must_sync, true);
}

void backlog_append_to_store(queue_t *queue, page_t *page)
{
    append(queue, page, true, false);
}

/* Mark the cached messages. Returns whether the whole range is in pages that the store does not have. */
static bool mark_cached(queue_t *queue, range_t range, uint16_t mark)
{
    bool is_only_cached = true;
    while (range.from < range.to) {
        page_t *page = backlog_page_from(queue, range.from);
        if (!page || page->position >= range.to)
            return false;
        is_only_cached = is_only_cached && page->position <= range.from && !page->is_stored;
        uint64_t end = MIN(range.to, page_end(page)) - page->position;
        for (uint64_t i = less_or_zero(range.from, page->position); i < end; i++) {
            page->live -= mark == MARK_GONE && page->marks[i] != MARK_GONE;
            page->marks[i] = MAX(page->marks[i], mark);
        }
        range.from = page_end(page);
        if (page->live == 0)
            cache_drop(page);
    }
    return is_only_cached;
}

static void store_gone(engine_record_t *record)
{
    queue_t *queue = CONTAINER_OF(record, queue_t, gone_record);
    for (int persistent = 0; persistent < 2; persistent++) {
        ranges_t *gone = &queue->gone[persistent];
        for (uint32_t i = 0; i < ranges_count(gone); i++)
            store_mark(queue, ranges_at(gone, i), persistent, MARK_GONE);
        ranges_free(gone);
    }
}

/*
 * Where a range that is to be settled may start. It passes over messages of the other persistence that are settled in
 * the same write batch, so that the two kinds in turn make two changes and not one for each message.
 */
static uint64_t widened_start(const queue_t *queue, uint64_t from, bool persistent)
{
    const ranges_t *own = &queue->gone[persistent], *other = &queue->gone[!persistent];
    if (ranges_are_empty(own) || ranges_are_empty(other))
        return from;
    uint64_t own_end = ranges_at(own, ranges_count(own) - 1).to;
    range_t between = ranges_next(other, own_end);
    return own_end < from && between.from == own_end && between.to >= from ? own_end : from;
}

void backlog_mark(queue_t *queue, uint64_t position, uint32_t count, bool persistent, uint16_t mark)
{
    range_t range = {position, position + count};
    if (mark == MARK_GONE && !list_is_empty(&queue->message_indexes))
        message_indexes_note_gone(queue, range);
    if (mark_cached(queue, range, mark))
        return;
    if (queue->load)
        *DEQUE_INSERT(marking_t, &queue->load->markings, queue->load->markings.count) = (marking_t){range, mark};
    if (mark != MARK_GONE) {
        store_mark(queue, range, persistent, mark);
        return;
    }
    ranges_add(&queue->gone[persistent], widened_start(queue, range.from, persistent), range.to);
    write_batch_touch_record(queue->engine, &queue->gone_record, store_gone);
    if (ranges_count(&queue->gone[persistent]) > GONE_RANGES_MOST)
        store_gone(&queue->gone_record);
}

void backlog_remove(queue_t *queue, uint64_t position, uint32_t count, bool persistent, uint32_t mean_size)
{
    backlog_mark(queue, position, count, persistent, MARK_GONE);
    queue->count -= count;
    queue->bytes -= (uint64_t)count * mean_size;
    if (position_level(position) == LEVEL_DELAYED) {
        queue->delayed -= count;
        queue->engine->backlog->schedule.due_read_is_stale = true;
    }
    if (queue->count == 0)
        ranges_free(&queue->paged);
    /* A failure log can bring back notes on messages that are gone, so an empty queue drops them all. */
    if (queue->failure_notes.count > 0)
        failure_notes_remove(queue, queue->count > 0 ? (range_t){position, position + count} : (range_t){0, UINT64_MAX},
                             MARK_MAX);
}

void backlog_remove_slice(queue_t *queue, page_slice_t slice)
{
    backlog_remove(queue, page_slice_position(slice), slice.count, slice.page->batch.envelope.persistent,
                   slice.page->mean_size);
}

static void note_damage(queue_t *queue, range_t range)
{
    if (range.from >= range.to || ranges_contain(&queue->damaged, range.from))
        return;
    ranges_add(&queue->damaged, range.from, range.to);
    engine_warn(queue->engine,
                "%" PRIu64 " stored messages of %s are damaged and will not be delivered; "
                "run \"zjms-admin store check\"",
                range.to - range.from, queue->name);
}

/* Returns NULL if the cache has these messages already, or none of them can be delivered. */
static page_t *page_of_row(queue_t *queue, const row_t *row)
{
    page_t *cached = backlog_page_from(queue, row->position);
    if (cached && cached->position < row->position + row->batch.count)
        return NULL;
    page_t *page = page_from_row(row);
    if (!page) {
        note_damage(queue, (range_t){row->position, row->position + row->batch.count});
    } else if (page->live == 0) {
        page_destroy(page);
        page = NULL;
    }
    return page;
}

static int compare_pages(const void *left, const void *right)
{
    uint64_t a = (*(page_t *const *)left)->position, b = (*(page_t *const *)right)->position;
    return (a > b) - (a < b);
}

/* Thousands of small pages enter the cache together, since one at a time would move their neighbours for each. */
static void take_rows(queue_t *queue, scan_t *results)
{
    uint32_t row_count = scan_array(results);
    page_t **pages = must_have(calloc(row_count + 1ULL, sizeof(page_t *)));
    size_t count = 0;
    bool is_sorted = true;
    for (row_t row; row_count > 0 && row_scan(results, &row); row_count--) {
        is_sorted = is_sorted && (count == 0 || pages[count - 1]->position < row.position);
        pages[count] = page_of_row(queue, &row);
        count += pages[count] != NULL;
    }
    /* Persistent and non-persistent messages are stored apart, so their rows can interleave. */
    if (!is_sorted)
        qsort(pages, count, sizeof(page_t *), compare_pages);
    for (size_t i = 0, added; i < count; i += MAX(added, 1))
        if ((added = cache_insert(queue, pages + i, count - i)) == 0)
            page_destroy(pages[i]);
    free(pages);
}

static void loaded(engine_t *engine, slice_t args, scan_t *results)
{
    queue_t *queue = queue_find(engine, ARGS_AS(uint64_t, args));
    if (!queue)
        return;
    struct load *load = queue->load;
    queue->load = NULL;
    ranges_remove(&queue->paged, load->from, scan_uint(results));
    ranges_add_all(&queue->paged, &load->evicted);
    take_rows(queue, results);
    ranges_t damaged = {0};
    ranges_scan(results, &damaged);
    for (uint32_t i = 0; i < ranges_count(&damaged); i++)
        note_damage(queue, ranges_at(&damaged, i));
    ranges_free(&damaged);
    for (uint32_t i = 0; i < load->markings.count; i++) {
        const marking_t *marking = DEQUE_AT(marking_t, &load->markings, i);
        mark_cached(queue, marking->range, marking->mark);
    }
    load_destroy(engine, load);
    queue_wake(queue);
}

void backlog_load(queue_t *queue, uint64_t position, uint64_t bytes)
{
    engine_t *engine = queue->engine;
    if (queue->load)
        return;
    /* A read returns at least one whole row, however few bytes it asks for. */
    uint64_t row_bytes = MIN(queue->bytes, MAX(queue->bytes / MAX(queue->count, 1), BATCH_TARGET_SIZE));
    if (engine->backlog->load_count > 0 &&
        engine->backlog->load_row_bytes + row_bytes > engine->config.max_memory / 16) {
        list_append(&engine->backlog->queues_to_load, &queue->load_link);
        return;
    }
    engine->backlog->load_row_bytes += row_bytes;
    /* Reading on into the following priority levels saves a read for each empty one. */
    uint64_t to = level_start(position_level(position) == LEVEL_DELAYED ? LEVEL_COUNT : LEVEL_DELAYED);
    /*
     * The last read may have left every other message of one row in the cache, if the two kinds of persistence take
     * turns. Stopping at those would cost a read for each.
     */
    uint64_t first_stop = MIN(ranges_next(&queue->paged, position).to, position + BATCH_MAX_COUNT);
    for (uint64_t from = first_stop; from < to; from = level_start(position_level(from) + 1)) {
        const page_t *cached = backlog_page_from(queue, from);
        to = cached ? cached->position : to;
    }
    queue->load = NEW(struct load);
    *queue->load = (struct load){.from = position, .row_bytes = row_bytes};
    buffer_t *out = write_batch_read(engine, READ_ROWS, 4, loaded, ARGS(uint64_t, queue->number));
    pack_uint(out, queue->number);
    pack_uint(out, position);
    pack_uint(out, to);
    /* The more queues read at once, the less each gets. */
    pack_uint(out, MAX(MIN(bytes, engine->config.max_memory / 16 / ++engine->backlog->load_count), 1));
}

bool backlog_oldest(queue_t *queue, int64_t *born_ms)
{
    *born_ms = NEVER;
    for (unsigned i = 0; i < LEVEL_COUNT && queue->count > 0; i++) {
        const page_t *page = page_at(&queue->levels[i].pages, 0);
        uint64_t paged = ranges_next(&queue->paged, level_start(i)).from;
        if (paged < (page ? page->position : queue->levels[i].end)) {
            backlog_load(queue, paged, 1);
            return false;
        }
        if (page)
            *born_ms = MIN(*born_ms, page->batch.born_ms);
    }
    return true;
}
