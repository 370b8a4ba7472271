/* A network client's subscriber. It has no socket or files, and its dispatcher acts as its only publisher. */
#include "link/sub/subscriber_state.h"

#include <stdlib.h>

#include "wire/relay.h"

_Static_assert((int)RELAY_WINDOW == (int)SUBSCRIBER_WINDOW, "credit is returned in parts of the window");

zjms_err_t subscriber_new_relayed(reactor_t *reactor, const subscriber_config_t *config, slice_t key_rules,
                                  subscriber_t **self_p)
{
    subscriber_t *self = *self_p = subscriber_alloc(reactor, NULL, config);
    if (!self)
        return error_no_memory();
    zjms_err_t err = publisher_links_init(self);
    self->file = calloc(1, sizeof *self->file);
    self->counters = self->file ? &self->file->counters : NULL;
    buffer_append(&self->conflation.rules.texts, key_rules.data, key_rules.size);
    if (err == ZJMS_OK && self->file && !self->conflation.rules.texts.failed)
        return ZJMS_OK;
    subscriber_destroy(self_p);
    return error_no_memory();
}

static void store_frame(subscriber_t *self, slice_t frame, const clock_gauge_t *clock)
{
    publisher_link_t *link = LIST_FRONT(&self->links, publisher_link_t, in_subscriber);
    if (!link)
        link = publisher_link_add(self, &(topic_head_t){.is_remote = true});
    scan_t batches = scan_of(frame);
    topic_head_t head;
    if (!link || !topic_head_scan(&batches, &head) || head.verb != TOPIC_DATA) {
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
        return;
    }
    if (!link->clock.clock.is_set)
        link->clock.last_due_ms = NEVER;
    link->clock.clock = clock->clock;
    subscriber_store(self, link, head.clock_ms, batches, NULL);
    self->is_credit_low |= publisher_link_may_be_waiting(link);
}

void subscriber_take_relayed(subscriber_t *self, gap_t gap, slice_t frame, const clock_gauge_t *clock)
{
    if (gap.missed > 0 || gap.is_unknown)
        subscriber_note_gap(self, gap);
    if (frame.size > 0)
        store_frame(self, frame, clock);
    self->on_ready(self->user);
}

void subscriber_lose_relay(subscriber_t *self)
{
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber) {
        publisher_link_set_ended(self, link);
        publisher_link_forget(link);
    }
    subscriber_note_gap(self, (gap_t){.is_unknown = true});
    self->on_ready(self->user);
}
