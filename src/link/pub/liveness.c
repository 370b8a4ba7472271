/*
 * Decides how long a publisher waits for a subscriber that does not answer, such as a suspended process.
 *
 * The first publisher to notice records in the home when the subscriber stopped answering. Later ones count from then,
 * so they wait only a moment. The first publisher that hears from it again removes the record.
 */
#include "link/pub/publisher_state.h"

#include "base/numbers.h"

typedef struct {
    int64_t under_drop_ms; /* with on_slow = drop or conflate; long enough for a running subscriber */
    int64_t when_recorded_ms;
} answer_times_t;

static const answer_times_t on_this_host = {.under_drop_ms = 500, .when_recorded_ms = 100};
static const answer_times_t on_another_host = {.under_drop_ms = 2000, .when_recorded_ms = 1000};

static const answer_times_t *answer_times(const subscriber_link_t *link)
{
    return link->address ? &on_another_host : &on_this_host;
}

void liveness_init(subscriber_link_t *link)
{
    link->unanswered_since_ms = NEVER;
    link->recorded_since_ms = subscriber_unresponsive_read(link->publisher->home, link->id);
}

void liveness_await_answer(subscriber_link_t *link)
{
    if (link->unanswered_since_ms == NEVER)
        link->unanswered_since_ms = clock_boot_ms();
}

void liveness_note_answer(subscriber_link_t *link)
{
    if (link->recorded_since_ms != NEVER)
        subscriber_unresponsive_remove(link->publisher->home, link->id);
    link->recorded_since_ms = NEVER;
    link->unanswered_since_ms = subscriber_link_is_unconfirmed(link) ? clock_boot_ms() : NEVER;
}

static int64_t unresponsive_since_ms(const subscriber_link_t *link)
{
    int64_t since_ms = MIN(link->unanswered_since_ms, link->recorded_since_ms);
    return link->is_stalled ? MIN(since_ms, link->full_since_ms) : since_ms;
}

int64_t liveness_deadline(const subscriber_link_t *link)
{
    if (link->unanswered_since_ms == NEVER)
        return NEVER;
    const answer_times_t *times = answer_times(link);
    int64_t limit_ms = link->stall_timeout_ms < 0 ? NEVER : link->stall_timeout_ms;
    if (link->on_slow != ZJMS_ON_SLOW_BLOCK)
        limit_ms = MIN(limit_ms, times->under_drop_ms);
    return MAX(time_after(unresponsive_since_ms(link), limit_ms),
               link->unanswered_since_ms + MIN(limit_ms, times->when_recorded_ms));
}

void liveness_record_unresponsive(subscriber_link_t *link, int64_t now_ms)
{
    if (link->recorded_since_ms != NEVER || link->unanswered_since_ms > now_ms - answer_times(link)->when_recorded_ms)
        return;
    link->recorded_since_ms = unresponsive_since_ms(link);
    /* If this fails, the next publisher only waits again. */
    subscriber_unresponsive_write(link->publisher->home, link->id, link->recorded_since_ms);
}
