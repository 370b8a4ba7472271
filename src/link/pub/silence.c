/*
 * How long a publisher waits for a subscriber that does not answer, as one that is stopped does not.
 *
 * A silence counts from its start, whichever publisher met it first: that one leaves a note in the home. Later ones
 * give the subscriber only a moment to show that it is back, and the first to hear from it removes the note.
 */
#include "link/pub/publisher_state.h"

#include "base/numbers.h"

typedef struct {
    int64_t under_drop_ms; /* ample for one that runs, which must still get a short-lived publisher's messages */
    int64_t when_noted_ms;
} answer_times_t;

static const answer_times_t on_this_host = {.under_drop_ms = 500, .when_noted_ms = 100};
static const answer_times_t on_another_host = {.under_drop_ms = 2000, .when_noted_ms = 1000};

static const answer_times_t *answer_times(const outlet_t *outlet)
{
    return outlet->address ? &on_another_host : &on_this_host;
}

void silence_init(outlet_t *outlet)
{
    outlet->unanswered_since_ms = NEVER;
    outlet->noted_since_ms = subscriber_silence_read(outlet->publisher->home, outlet->id);
}

void silence_begin(outlet_t *outlet)
{
    if (outlet->unanswered_since_ms == NEVER)
        outlet->unanswered_since_ms = clock_boot_ms();
}

void silence_end(outlet_t *outlet)
{
    if (outlet->noted_since_ms != NEVER)
        subscriber_silence_remove(outlet->publisher->home, outlet->id);
    outlet->noted_since_ms = NEVER;
    outlet->unanswered_since_ms = outlet_is_unconfirmed(outlet) ? clock_boot_ms() : NEVER;
}

static int64_t silent_since_ms(const outlet_t *outlet)
{
    int64_t since_ms = MIN(outlet->unanswered_since_ms, outlet->noted_since_ms);
    return outlet->is_stalled ? MIN(since_ms, outlet->full_since_ms) : since_ms;
}

int64_t silence_deadline(const outlet_t *outlet)
{
    if (outlet->unanswered_since_ms == NEVER)
        return NEVER;
    const answer_times_t *times = answer_times(outlet);
    int64_t limit_ms = outlet->stall_timeout_ms < 0 ? NEVER : outlet->stall_timeout_ms;
    if (outlet->on_slow == ZJMS_ON_SLOW_DROP)
        limit_ms = MIN(limit_ms, times->under_drop_ms);
    return MAX(time_after(silent_since_ms(outlet), limit_ms),
               outlet->unanswered_since_ms + MIN(limit_ms, times->when_noted_ms));
}

void silence_note(outlet_t *outlet, int64_t now_ms)
{
    if (outlet->noted_since_ms != NEVER || outlet->unanswered_since_ms > now_ms - answer_times(outlet)->when_noted_ms)
        return;
    outlet->noted_since_ms = silent_since_ms(outlet);
    /* If this fails, the next publisher only waits again. */
    subscriber_silence_write(outlet->publisher->home, outlet->id, outlet->noted_since_ms);
}
