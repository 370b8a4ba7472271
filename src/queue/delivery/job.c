#include "queue/delivery/job.h"

#include "queue/backlog/backlog.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/state.h"

job_t *job_new(queue_t *queue, const job_kind_t *kind, reply_address_t reply_to)
{
    job_t *self = NEW(job_t);
    self->kind = kind;
    self->queue = queue;
    self->reply_to = reply_to;
    self->write_batch = queue->arrivals_write_batch;
    list_append(&queue->delivery->jobs, &self->link);
    queue->engine->delivery->job_count++;
    queue_wake(queue);
    return self;
}

static void job_end(job_t *self, bool is_abandoned)
{
    list_remove(&self->link);
    self->queue->engine->delivery->job_count--;
    self->kind->finish(self, is_abandoned);
    ranges_free(&self->unscanned);
    ranges_free(&self->came_due);
    ranges_free(&self->noted);
    buffer_free(&self->out);
    selector_destroy(&self->selector);
    free(self->text);
    free(self);
}

void job_start_with_all(job_t *job)
{
    backlog_add_offered(job->queue, &job->unscanned, true);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++)
        ranges_remove(&job->came_due, level_start(i), job->queue->levels[i].offered);
}

void jobs_note_due(queue_t *queue, uint64_t from, uint64_t to, uint32_t count)
{
    uint64_t end = from + count;
    LIST_EACH (job_t, job, &queue->delivery->jobs, link) {
        if (!job->follows_delayed)
            continue;
        if (!job->has_started)
            ranges_add(&job->came_due, to, to + count);
        for (range_t part = ranges_next(&job->unscanned, from); part.from < end;
             part = ranges_next(&job->unscanned, part.to))
            ranges_add(&job->came_due, to + (part.from - from), to + (MIN(part.to, end) - from));
    }
}

/* Returns whether they can be scanned now. Otherwise their sync wakes the queue. */
static bool turn_to_those_that_came_due(job_t *self)
{
    ranges_add_all(&self->unscanned, &self->came_due);
    ranges_free(&self->came_due);
    self->write_batch = self->queue->arrivals_write_batch;
    return engine_is_synced(self->queue->engine, self->write_batch);
}

message_state_t job_narrow_to_one_state(const job_t *job, page_slice_t *slice)
{
    uint64_t position = page_slice_position(*slice);
    if (!ranges_contain(&job->queue->busy, position))
        return position_level(position) == LEVEL_DELAYED ? MESSAGE_DELAYED : MESSAGE_WAITING;
    range_t retrying = redeliveries_next(job->queue, position);
    range_t prefetched = ranges_next(&job->noted, position);
    message_state_t state = retrying.from == position     ? MESSAGE_DELAYED
                            : prefetched.from == position ? MESSAGE_WAITING
                                                          : MESSAGE_HELD;
    uint64_t end = state == MESSAGE_DELAYED   ? retrying.to
                   : state == MESSAGE_WAITING ? prefetched.to
                                              : MIN(retrying.from, prefetched.from);
    slice->count = (uint32_t)MIN(slice->count, end - position);
    return state;
}

void job_reply_abandoned(job_t *job)
{
    reply_error(job->queue->engine, job->reply_to, error_set(ZJMS_EDESTINATION, "%s was deleted", job->queue->name));
}

/* Recall every consumer's prefetch. Returns whether all the recalls are complete. */
static bool recall_all(queue_t *queue)
{
    bool is_done = true;
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link) {
        if (consumer->prefetched.count > 0)
            prefetch_recall(consumer);
        is_done = is_done && !consumer->is_recalling;
    }
    return is_done;
}

/* Returns whether the job is finished. */
static bool work(job_t *self)
{
    queue_t *queue = self->queue;
    const client_t *client = client_find(queue->engine, self->reply_to.client);
    /* A job that only reads ends when its client's socket goes. */
    if (self->reply_to.client != 0 && !client && !self->kind->is_exclusive)
        return true;
    if (!engine_is_synced(queue->engine, self->write_batch) ||
        (client && client->is_congested && !self->kind->is_exclusive))
        return false;
    if (!self->has_started) {
        if (queue->engine->delivery->hooks->queue_awaits_messages(queue) ||
            (self->kind->is_exclusive && !recall_all(queue)))
            return false;
        self->has_started = true;
        if (self->kind->start)
            self->kind->start(self);
    }
    queue_scan_t rules = {.selector = self->selector, .on_busy = self->kind->on_busy, .most = BATCH_MAX_COUNT};
    for (;;) {
        if (self->kind->is_exclusive && write_batch_is_backed_up(queue->engine)) {
            queue_wake_when_synced(queue);
            return false;
        }
        page_slice_t found;
        queue_scan_result_t result = queue_scan_next(queue, &self->unscanned, &rules, &found);
        if (result == QUEUE_SCAN_ENDED && !ranges_are_empty(&self->came_due)) {
            if (!turn_to_those_that_came_due(self))
                return false;
            continue;
        }
        if (result != QUEUE_SCAN_FOUND)
            return result == QUEUE_SCAN_ENDED;
        if (!self->kind->take(self, found))
            return true;
    }
}

bool jobs_work(queue_t *queue)
{
    bool may_deliver = true;
    LIST_EACH (job_t, job, &queue->delivery->jobs, link) {
        if (work(job))
            job_end(job, false);
        else if (job->kind->is_exclusive)
            may_deliver = false;
    }
    return may_deliver;
}

void jobs_abandon(queue_t *queue)
{
    LIST_EACH (job_t, job, &queue->delivery->jobs, link)
        job_end(job, true);
}
