#include "queue/backlog/drop_log.h"

#include "base/config/quantity.h"

/* The first line waits a moment, so that one burst makes one line. */
enum { GATHER_MS = 100, QUEUE_INTERVAL_MS = 10 * 1000, ROUND_MS = 1000, QUEUES_PER_ROUND = 10 };

static void describe(const queue_t *queue, drop_cause_t cause, buffer_t *out)
{
    if (cause == DROP_OLDEST) {
        buffer_printf(out, "when_full is drop_oldest and it reached its max_size");
        if (queue->policy.max_size > 0) {
            buffer_printf(out, " of ");
            quantity_print_size(queue->policy.max_size, out);
        }
    } else if (cause == DROP_AGED) {
        buffer_printf(out, "its max_age of ");
        quantity_print_duration(queue->policy.max_age_ms, out);
        buffer_printf(out, " passed");
    } else {
        buffer_printf(out, "the time to live passed");
    }
}

void drop_log_flush(queue_t *queue)
{
    for (drop_cause_t cause = 0; cause < DROP_CAUSE_COUNT; cause++) {
        uint64_t count = queue->drop_log.unlogged[cause];
        if (count == 0)
            continue;
        buffer_t reason = {0};
        describe(queue, cause, &reason);
        engine_log(queue->engine, cause == DROP_OLDEST, "%s dropped %" PRIu64 " message%s%s, because %.*s",
                   queue_title(queue).text, count, count == 1 ? "" : "s",
                   queue_is_serving(queue) ? "" : " on the way to its owner", SLICE_ARGS(buffer_slice(&reason)));
        buffer_free(&reason);
        queue->drop_log.unlogged[cause] = 0;
    }
    list_remove(&queue->drop_log.link);
    queue->drop_log.next_ms = queue->engine->now_ms + QUEUE_INTERVAL_MS;
}

static void log_due_queues(engine_timer_t *timer)
{
    backlog_state_t *state = CONTAINER_OF(timer, backlog_state_t, drop_log.timer);
    engine_t *engine = state->engine;
    unsigned logged = 0;
    LIST_EACH (queue_t, queue, &state->drop_log.queues, drop_log.link) {
        if (logged < QUEUES_PER_ROUND && queue->drop_log.next_ms <= engine->now_ms) {
            drop_log_flush(queue);
            logged++;
        }
    }
    state->drop_log.next_round_ms = engine->now_ms + ROUND_MS;
    if (!list_is_empty(&state->drop_log.queues))
        timer_set(&engine->timers, timer, state->drop_log.next_round_ms, log_due_queues);
}

void drop_log_add(queue_t *queue, drop_cause_t cause, uint64_t count)
{
    engine_t *engine = queue->engine;
    backlog_state_t *state = engine->backlog;
    *(cause == DROP_OLDEST ? &queue->counters.dropped : &queue->counters.expired) += count;
    /* Late replies are routine, and temporary queues come and go too fast for a line each. */
    if (cause == DROP_EXPIRED && name_is_temporary(slice_of(queue->name)))
        return;
    queue->drop_log.unlogged[cause] += count;
    if (list_is_linked(&queue->drop_log.link))
        return;
    list_append(&state->drop_log.queues, &queue->drop_log.link);
    timer_set_by(&engine->timers, &state->drop_log.timer,
                 MAX(engine->now_ms + GATHER_MS, state->drop_log.next_round_ms), log_due_queues);
}

void queue_log_deletion(queue_t *queue, const char *why, const char *who)
{
    drop_log_flush(queue);
    engine_log(queue->engine, false, "%s was deleted with %" PRIu64 " message%s%s, %s%s", queue_title(queue).text,
               queue->count, queue->count == 1 ? "" : "s", queue_is_serving(queue) ? "" : " on the way to it", why,
               who);
}
