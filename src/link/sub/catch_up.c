/*
 * A subscriber that drops or conflates finds old frames on their way to it after its process was stopped, while their
 * publisher holds newer ones. It delivers nothing until it has those too, so that the old ones are dropped unseen.
 */
#include "link/sub/subscriber_state.h"

#include "base/numbers.h"

/* A frame of STALE_MS starts the wait, and one of FRESH_MS ends it. It is limited, as the publisher may be stopped. */
enum { STALE_MS = 250, FRESH_MS = 50, LONGEST_WAIT_MS = 2000 };
/* A network client's dispatcher is not asked. It sends all that it has as the credit returns. */
enum { RELAY_SILENCE_MS = 200 };

static void resume_delivery(subscriber_t *self)
{
    reactor_stop_timer(&self->catch_up.timer);
    self->catch_up.is_waiting = false;
    self->on_ready(self->user);
}

static void give_up(void *subscriber)
{
    subscriber_t *self = subscriber;
    bool was_silent = clock_boot_ms() < self->catch_up.deadline_ms;
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber)
        if (link->lag == LAG_CATCHING_UP)
            link->lag = was_silent ? LAG_NONE : LAG_LASTING;
    resume_delivery(self);
}

static void begin(subscriber_t *self, publisher_link_t *link, int64_t now_ms)
{
    link->lag = LAG_CATCHING_UP;
    publisher_links_send_head(
        self, &(topic_head_t){.verb = TOPIC_CATCH_UP, .publisher = link->publisher, .link = link->number});
    if (self->catch_up.is_waiting)
        return;
    self->catch_up.is_waiting = true;
    self->catch_up.deadline_ms = now_ms + LONGEST_WAIT_MS;
    self->catch_up.timer = (reactor_timer_t){.fire = give_up, .user = self};
    reactor_start_timer(self->reactor, &self->catch_up.timer, self->catch_up.deadline_ms);
}

void catch_up_note_frame(subscriber_t *self, publisher_link_t *link, int64_t published_ms)
{
    int64_t now_ms = clock_boot_ms();
    if (now_ms - published_ms <= FRESH_MS)
        catch_up_end(self, link);
    else if (now_ms - published_ms >= STALE_MS && link->lag == LAG_NONE && !link->has_ended)
        begin(self, link, now_ms);
    if (link->lag == LAG_CATCHING_UP && !self->socket)
        reactor_start_timer(self->reactor, &self->catch_up.timer,
                            MIN(now_ms + RELAY_SILENCE_MS, self->catch_up.deadline_ms));
}

void catch_up_note_gap(subscriber_t *self, const publisher_link_t *link)
{
    if (link->lag != LAG_CATCHING_UP || self->on_slow != ZJMS_ON_SLOW_DROP)
        return;
    for (unsigned level = 0; level < PRIORITY_COUNT; level++)
        LIST_EACH (inbox_entry_t, entry, &self->inbox.levels[level], link)
            if (entry->charge == CHARGE_DROPPABLE && uid_equals(entry->batch.envelope.origin, link->publisher))
                subscriber_drop_entry(self, entry, true);
}

void catch_up_end(subscriber_t *self, publisher_link_t *link)
{
    link->lag = LAG_NONE;
    if (!self->catch_up.is_waiting)
        return;
    LIST_EACH (publisher_link_t, other, &self->links, in_subscriber)
        if (other->lag == LAG_CATCHING_UP)
            return;
    resume_delivery(self);
}
