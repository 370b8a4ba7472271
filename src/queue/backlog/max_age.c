#include "queue/backlog/max_age.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/queue_scan.h"

/* Held and delayed messages may start to wait at any time, so a queue that has any is swept every LOOK_AGAIN_MS. */
enum { SHORTEST_PAUSE_MS = 250, LOOK_AGAIN_MS = 1000 };

static void wake(engine_timer_t *timer)
{
    queue_wake(CONTAINER_OF(timer, queue_t, age_sweep.timer));
}

void max_age_review(queue_t *queue)
{
    engine_t *engine = queue->engine;
    age_sweep_t *self = &queue->age_sweep;
    if (queue->policy.max_age_ms == ZJMS_FOREVER || queue->count == 0 || timer_is_set(&self->timer) ||
        !queue_is_serving(queue))
        return;
    if (ranges_are_empty(&self->unscanned)) {
        backlog_add_offered(queue, &self->unscanned, false);
        self->next_ms = time_after(engine->now_ms, queue->policy.max_age_ms);
    }
    page_slice_t first;
    queue_scan_result_t result;
    while ((result = queue_scan_next(queue, &self->unscanned, &(queue_scan_t){.most = BATCH_MAX_COUNT}, &first)) ==
           QUEUE_SCAN_FOUND) {
        self->next_ms = MIN(self->next_ms, queue_expiry_of(queue, &first.page->batch));
        ranges_remove(&self->unscanned, 0, level_start(position_level(first.page->position) + 1));
    }
    if (result == QUEUE_SCAN_WAITS || queue->count == 0)
        return;
    if (queue->held > 0 || queue->delayed > 0 || queue->unoffered > 0)
        self->next_ms = MIN(self->next_ms, engine->now_ms + LOOK_AGAIN_MS);
    timer_set(&engine->timers, &self->timer, MAX(self->next_ms, engine->now_ms + SHORTEST_PAUSE_MS), wake);
}

void max_age_reset(queue_t *queue)
{
    timer_cancel(&queue->engine->timers, &queue->age_sweep.timer);
    ranges_free(&queue->age_sweep.unscanned);
}
