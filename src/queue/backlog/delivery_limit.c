#include "queue/backlog/delivery_limit.h"

#include "queue/core/write_batch.h"

typedef struct {
uint64_t queue;
uint64_t limit;
} limit_args_t;

static void horizon_synced(engine_t *engine, slice_t args)
{
    queue_t *queue = queue_find(engine, ARGS_AS(limit_args_t, args).queue);
uint64_t horizon = ARGS_AS(limit_args_t, args).limit;
    if (!queue)
        return;
    level_t *level = &queue->levels[position_level(horizon)];
    level->cleared = MIN(horizon, level->horizon);
    queue_wake(queue);
}

uint64_t within_horizon(queue_t *queue, uint64_t position, uint64_t step)
{
    level_t *level = &queue->levels[position_level(position)];
    if (position + step / 2 > level->horizon) {
        level->horizon = position + step;
        queue_save(queue);
        journal_then(queue->engine, horizon_synced, ARGS(limit_args_t, queue->number, level->horizon));
    }
    return less_or_zero(level->cleared, position);
}

void dispatch_lower_horizon(queue_t *queue)
{
    for (level_t *level = queue->levels; level < queue->levels + PRIORITY_COUNT && queue->held == 0; level++) {
        if (level->horizon != 0)
            queue_save(queue);
        level->horizon = level->cleared = 0;
    }
}

void delivery_limit_suspect(queue_t *queue, unsigned level, uint64_t position)
{
queue->levels[level].suspect = MAX(queue->levels[level].suspect, position);
}
