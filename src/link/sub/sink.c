/* A subscriber with a sink keeps nothing. It passes on each batch as it arrives, and its owner decides on the credit.
 */
#include "link/sub/subscriber_state.h"

#include "base/name.h"

void subscriber_pass_on(subscriber_t *self, publisher_link_t *link, int64_t clock_ms, scan_t batches)
{
    int64_t published_ms = clock_ms + (link->is_remote ? link->clock.clock.offset_ms : 0);
    /* After a malformed batch, the next frame's position shows how many messages were lost. */
    for (batch_t batch;
         scan_more(&batches) && batch_scan(&batches, &batch) && name_is_topic(batch.envelope.destination);) {
        if (link->is_remote)
            clock_gauge_shift(&link->clock, &batch);
        uint64_t cost = topic_cost(batch.count, batch.messages.size);
        link->position += batch.count;
        link->received += cost;
        subscriber_count_received(self, batch.count);
        self->sink->on_batch(self->user, &batch, published_ms);
        if (self->withholds_credit)
            self->charged_cost += cost;
        else
            publisher_link_release(self, link, cost);
    }
}

void subscriber_withhold_credit(subscriber_t *self, bool withholds)
{
    self->withholds_credit = withholds;
    if (withholds || self->charged_cost == 0)
        return;
    self->charged_cost = 0;
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber)
        publisher_link_release(self, link, link->received - link->released);
    LIST_EACH (publisher_link_t, link, &self->absent, in_subscriber)
        publisher_link_release(self, link, link->received - link->released);
}

void subscriber_report_progress(subscriber_t *self, int64_t now_ms)
{
    if (self->reported_ms == now_ms)
        return;
    self->reported_ms = now_ms;
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber)
        if (link->received > link->released)
            publisher_link_send_credit(self, link);
}

void subscriber_add_late_hosts(subscriber_t *self, late_hosts_t hosts)
{
    late_hosts_t *known = &self->late_hosts;
    /* A host that an earlier report named and this one does not has caught up meanwhile. */
    if (late_hosts_remain(known) && late_hosts_read(known, self->home))
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    buffer_free(&known->ids);
    *known = hosts;
}

void subscriber_count_received(subscriber_t *self, uint64_t count)
{
    counter_add(&self->counters->received, count);
}

void subscriber_count_relayed(subscriber_t *self, uint64_t subscribers)
{
    self->counters->relayed = subscribers;
}
