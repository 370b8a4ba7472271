#include "queue/backlog/delivery_limit.h"

#include "queue/core/write_batch.h"

typedef struct {
    uint64_t queue;
    uint64_t limit;
} limit_args_t;

static void delivery_limit_synced(engine_t *engine, slice_t args)
{
    queue_t *queue = queue_find(engine, ARGS_AS(limit_args_t, args).queue);
    uint64_t delivery_limit = ARGS_AS(limit_args_t, args).limit;
    if (!queue)
        return;
    level_t *level = &queue->levels[position_level(delivery_limit)];
    level->synced_limit = MIN(delivery_limit, level->delivery_limit);
    queue_wake(queue);
}

uint64_t delivery_limit_extend(queue_t *queue, uint64_t position, uint64_t step)
{
    level_t *level = &queue->levels[position_level(position)];
    if (position + step / 2 > level->delivery_limit) {
        level->delivery_limit = position + step;
        queue_save(queue);
        on_sync(queue->engine, delivery_limit_synced, ARGS(limit_args_t, queue->number, level->delivery_limit));
    }
    return less_or_zero(level->synced_limit, position);
}

void delivery_limit_reset(queue_t *queue)
{
    for (level_t *level = queue->levels; level < queue->levels + PRIORITY_COUNT && queue->held == 0; level++) {
        if (level->delivery_limit != 0) {
            queue_save(queue);
            write_batch_expedite(queue->engine);
        }
        level->delivery_limit = level->synced_limit = 0;
    }
}

void delivery_limit_suspect(queue_t *queue, unsigned level, uint64_t position)
{
    queue->levels[level].suspect = MAX(queue->levels[level].suspect, position);
}
