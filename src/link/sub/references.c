/*
 * Maps a publisher's frame pool, and copies out the frames that it refers to. They are copied on arrival, before they
 * are parsed, so no other process can change what was checked or what the application holds.
 */
#include "link/sub/subscriber_state.h"

#include <unistd.h>

enum { REPORT_PAUSE_MS = 250 };

static void report_copied(subscriber_t *self, publisher_link_t *link)
{
    link->owes_copied = false;
    publisher_links_send_head(
        self, &(topic_head_t){
                  .verb = TOPIC_COPIED, .publisher = link->publisher, .link = link->number, .cost = link->received});
}

void publisher_link_map_pool(subscriber_t *self, publisher_link_t *link, const topic_head_t *head)
{
    int fd;
    if (link->is_remote || head->link != link->number ||
        !offer_claim(self->offers, (offer_token_t){link->publisher, head->offer}, &fd, 1))
        return;
    if (!link->pool && !link->has_ended && (link->pool = pool_view_new(fd)))
        report_copied(self, link);
    close(fd);
}

/* Credit may be long in coming, so this lets the publishers give their memory back. */
static void report_all(void *subscriber)
{
    subscriber_t *self = subscriber;
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber)
        if (link->owes_copied)
            report_copied(self, link);
}

bool publisher_link_copy_frame(subscriber_t *self, publisher_link_t *link, topic_head_t *head, zmq_msg_t *frame,
                               scan_t *batches)
{
    link->owes_copied = link->pool != NULL;
    if (!reactor_timer_is_running(&self->copies.report))
        reactor_start_timer(self->reactor, &self->copies.report, clock_boot_ms() + REPORT_PAUSE_MS);
    if (!pool_view_has(link->pool, head->place) || zmq_msg_init_size(frame, head->place.size) != 0)
        return false;
    topic_head_t data;
    *batches = scan_of(frame_bytes(frame));
    if (!pool_view_copy(link->pool, head->place, zmq_msg_data(frame)) || !topic_head_scan(batches, &data) ||
        data.verb != TOPIC_DATA || !uid_equals(data.publisher, link->publisher)) {
        zmq_msg_close(frame);
        return false;
    }
    frame_keeper_offer(&self->copies.keeper, frame);
    self->copies.count++;
    *head = data;
    return true;
}

void subscriber_init_copies(subscriber_t *self)
{
    self->copies.report = (reactor_timer_t){.fire = report_all, .user = self};
    frame_keeper_init(&self->copies.keeper, self->reactor);
}

void subscriber_free_copies(subscriber_t *self)
{
    reactor_stop_timer(&self->copies.report);
    frame_keeper_free(&self->copies.keeper);
}
