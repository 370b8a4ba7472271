#include "queue/backlog/schedule.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/shared_body.h"
#include "queue/core/write_batch.h"

/* Expired messages are never delivered. A sweep only frees their space, so sweeps can be infrequent. */
enum { SWEEP_INTERVAL_MS = 250, SWEEP_ROWS = 4096, DUE_BYTES = 2 << 20 };
/* A sweep also reads unexpired rows next to expired ones. It pauses in proportion, to keep that load small. */
enum { UNEXPIRED_ROWS_PER_MS = 100 };

/*
 * When due times are scattered, each pass reads most delayed rows. So large passes pause to let others use the store.
 */
enum { LARGE_PASS_ROWS = 256, LONGEST_DUE_PAUSE_MS = 250 };

static timer_fn read_due;
static timer_fn read_expired_queues;

static int64_t scan_time(scan_t *scan)
{
    return scan_nil(scan) ? NEVER : scan_int(scan);
}

/* Release a delayed row that is due. Returns false if it cannot be delivered, and then the row stays where it is. */
static bool release_row(engine_t *engine, const row_t *row)
{
    queue_t *queue = queue_find(engine, row->queue);
    page_t *page = queue ? page_from_row(row) : NULL;
    if (!page)
        return false;
    uint32_t live = page->live;
    /* The whole row is removed below, including messages that were removed before, so add those to the totals first. */
    queue->count += page->batch.count - live;
    queue->delayed += page->batch.count - live;
    queue->bytes += (uint64_t)(page->batch.count - live) * page->mean_size;
    backlog_remove(queue, page->position, page->batch.count, page->batch.envelope.persistent, page->mean_size);
    /* Its age counts from now on. */
    page->batch.born_ms = MAX(page->batch.born_ms, page->batch.due_ms);
    page->batch.due_ms = BATCH_AT_ONCE;
    page->shared_id = shared_body_id_when_due(row->shared_id);
    if (live == 0) {
        page_destroy(page);
        return true;
    }
    backlog_append(queue, page, false);
    engine->backlog->hooks->came_due(queue, row->position, page->position, page->batch.count);
    return true;
}

static void ask_for_due(engine_t *engine, int64_t until_ms, uint64_t rows_so_far);

static void end_due_pause(engine_timer_t *timer)
{
    read_due(timer);
}

typedef struct {
    int64_t until_ms;
    uint64_t rows_so_far;
} due_args_t;

static void got_due(engine_t *engine, slice_t args, scan_t *results)
{
    schedule_t *self = &engine->backlog->schedule;
    int64_t until_ms = ARGS_AS(due_args_t, args).until_ms;
    int64_t next_ms = scan_time(results);
    uint32_t count = scan_array(results);
    uint64_t rows = ARGS_AS(due_args_t, args).rows_so_far + count;
    row_t row;
    self->is_reading_due = false;
    bool has_more = count > 0 && self->due_read_is_stale;
    if (self->due_read_is_stale)
        count = 0;
    for (; count > 0 && row_scan(results, &row); count--)
        has_more = release_row(engine, &row) || has_more;
    /* Finish all that was due by `until_ms` first. Otherwise the rows that are read first could starve the others. */
    if (has_more && next_ms <= until_ms) {
        ask_for_due(engine, until_ms, rows);
    } else if (rows >= LARGE_PASS_ROWS) {
        int64_t pause_ms = MIN(2 * (engine->now_ms - until_ms), LONGEST_DUE_PAUSE_MS);
        timer_set(&engine->timers, &self->due_timer, engine->now_ms + pause_ms, end_due_pause);
    } else {
        timer_set_by(&engine->timers, &self->due_timer, has_more ? engine->now_ms : next_ms, read_due);
    }
}

static void ask_for_due(engine_t *engine, int64_t until_ms, uint64_t rows_so_far)
{
    engine->backlog->schedule.is_reading_due = true;
    engine->backlog->schedule.due_read_is_stale = false;
    buffer_t *out = write_batch_read(engine, READ_DUE, 2, got_due, ARGS(due_args_t, until_ms, rows_so_far));
    pack_int(out, until_ms);
    pack_uint(out, DUE_BYTES);
}

static void read_due(engine_timer_t *timer)
{
    engine_t *engine = CONTAINER_OF(timer, backlog_state_t, schedule.due_timer)->engine;
    if (engine->backlog->schedule.is_reading_due)
        timer_set(&engine->timers, timer, engine->now_ms + 1, read_due);
    else
        ask_for_due(engine, engine->now_ms, 0);
}

static void end_sweep_pause(engine_timer_t *timer)
{
    read_expired_queues(timer);
}

static bool is_sweep_paused(const engine_t *engine)
{
    const engine_timer_t *timer = &engine->backlog->schedule.expiry_timer;
    return timer_is_set(timer) && timer->fire == end_sweep_pause;
}

static void pause_sweeps(engine_t *engine, uint64_t unexpired_rows)
{
    engine_timer_t *timer = &engine->backlog->schedule.expiry_timer;
    int64_t from_ms = is_sweep_paused(engine) ? timer->node.at_ms : engine->now_ms + SWEEP_INTERVAL_MS;
    if (unexpired_rows >= UNEXPIRED_ROWS_PER_MS)
        timer_set(&engine->timers, timer, from_ms + (int64_t)(unexpired_rows / UNEXPIRED_ROWS_PER_MS), end_sweep_pause);
}

static void sweep_store_by(engine_t *engine, int64_t at_ms)
{
    if (at_ms != NEVER && !is_sweep_paused(engine))
        timer_set_by(&engine->timers, &engine->backlog->schedule.expiry_timer,
                     MAX(at_ms, engine->now_ms + SWEEP_INTERVAL_MS), read_expired_queues);
}

static void got_expired(engine_t *engine, slice_t args, scan_t *results)
{
    queue_t *queue = queue_find(engine, ARGS_AS(uint64_t, args));
    if (!queue)
        return;
    scan_t count = *results;
    ranges_scan(results, &queue->to_recheck);
    queue_wake(queue);
    pause_sweeps(engine, scan_uint(results));
    if (scan_array(&count) >= SWEEP_ROWS)
        sweep_store_by(engine, engine->now_ms);
}

static void got_expired_queues(engine_t *engine, slice_t args, scan_t *results)
{
    (void)args;
    engine->backlog->schedule.is_reading_expired = false;
    sweep_store_by(engine, scan_time(results));
    for (uint32_t count = scan_array(results); count > 0; count--) {
        uint64_t number = scan_uint(results);
        buffer_t *out = write_batch_read(engine, READ_EXPIRED, 3, got_expired, ARGS(uint64_t, number));
        pack_uint(out, number);
        pack_int(out, engine->now_ms);
        pack_uint(out, SWEEP_ROWS);
    }
}

static void read_expired_queues(engine_timer_t *timer)
{
    engine_t *engine = CONTAINER_OF(timer, backlog_state_t, schedule.expiry_timer)->engine;
    if (engine->backlog->schedule.is_reading_expired) {
        sweep_store_by(engine, engine->now_ms);
        return;
    }
    engine->backlog->schedule.is_reading_expired = true;
    pack_int(write_batch_read(engine, READ_EXPIRED_QUEUES, 1, got_expired_queues, NO_ARGS), engine->now_ms);
}

static void sweep_cache(engine_timer_t *timer)
{
    queue_t *queue = CONTAINER_OF(timer, queue_t, expiry_timer);
    engine_t *engine = queue->engine;
    int64_t next_ms = NEVER;
    for (unsigned level = 0; level < PRIORITY_COUNT; level++) {
        const deque_t *pages = &queue->levels[level].pages;
        for (uint32_t i = 0; i < pages->count; i++) {
            const page_t *page = *DEQUE_AT(page_t *, pages, i);
            bool has_expired = page->batch.expires_ms <= engine->now_ms;
            if (has_expired)
                ranges_add(&queue->to_recheck, page->position, page_end(page));
            /* The check passes over messages that are still being synced, so a later sweep must come back for them. */
            if (!has_expired || page_end(page) > queue->levels[level].offered)
                next_ms = MIN(next_ms, page->batch.expires_ms);
        }
    }
    timer_set(&engine->timers, timer, MAX(next_ms, engine->now_ms + SWEEP_INTERVAL_MS), sweep_cache);
    queue_wake(queue);
}

void schedule_note_cached(queue_t *queue, const page_t *page)
{
    engine_t *engine = queue->engine;
    if (page->batch.expires_ms != NEVER &&
        !(timer_is_set(&queue->expiry_timer) && queue->expiry_timer.node.at_ms <= engine->now_ms + SWEEP_INTERVAL_MS))
        timer_set_by(&engine->timers, &queue->expiry_timer, MAX(page->batch.expires_ms, engine->now_ms + 1),
                     sweep_cache);
}

void schedule_sweep_soon(queue_t *queue)
{
    timer_set_by(&queue->engine->timers, &queue->expiry_timer, queue->engine->now_ms + SWEEP_INTERVAL_MS, sweep_cache);
}

void schedule_note_paged(engine_t *engine, const page_t *page)
{
    engine_timer_t *timer = &engine->backlog->schedule.due_timer;
    if (position_level(page->position) != LEVEL_DELAYED)
        sweep_store_by(engine, page->batch.expires_ms);
    else if (!timer_is_set(timer) || timer->fire != end_due_pause)
        timer_set_by(&engine->timers, timer, page->batch.due_ms, read_due);
}

void schedule_start(engine_t *engine)
{
    timer_set(&engine->timers, &engine->backlog->schedule.due_timer, engine->now_ms, read_due);
    timer_set(&engine->timers, &engine->backlog->schedule.expiry_timer, engine->now_ms, read_expired_queues);
}
