/* A subscriber's links to its publishers: positions, gaps, credit and answers to marks. */
#include "link/sub/subscriber_state.h"

#include <stdlib.h>

#include "base/numbers.h"

enum { LONGEST_PROGRESS_PAUSE_MS = 50, OWED_PAUSE_MS = 10, END_RECORD_PAUSE_MS = 500, HEAD_CAPACITY = 128 };

void publisher_links_greet(subscriber_t *self)
{
    if (self->socket)
        socket_send_bytes(self->socket, slice_of(TOPIC_GREETING));
}

void publisher_links_send_head(subscriber_t *self, const topic_head_t *head)
{
    buffer_clear(&self->head);
    topic_head_pack(&self->head, head);
    if (!self->head.failed && self->socket)
        socket_send_bytes(self->socket, buffer_slice(&self->head));
}

void publisher_link_send_credit(subscriber_t *self, publisher_link_t *link)
{
    link->reported = link->released;
    if (!link->has_ended && self->on_release)
        self->on_release(self->user, link->released);
    else if (!link->has_ended)
        publisher_links_send_head(self, &(topic_head_t){.verb = TOPIC_CREDIT,
                                                        .publisher = link->publisher,
                                                        .link = link->number,
                                                        .released = link->released});
}

/* Even when it carries no new credit, the report shows the publisher that the subscriber is not stalled. */
static void report_progress(void *subscriber)
{
    subscriber_t *self = subscriber;
    self->reported_ms = clock_boot_ms();
    self->is_credit_low = false;
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber) {
        if (publisher_link_may_be_waiting(link))
            publisher_link_send_credit(self, link);
        self->is_credit_low |= publisher_link_may_be_waiting(link);
    }
}

void publisher_links_note_progress(subscriber_t *self)
{
    int64_t pause_ms = self->stall_timeout_ms < 0 ? NEVER : self->stall_timeout_ms / 4;
    reactor_start_timer(self->reactor, &self->progress,
                        self->reported_ms + MAX(1, MIN(pause_ms, LONGEST_PROGRESS_PAUSE_MS)));
}

void publisher_links_count(subscriber_t *self)
{
    uint64_t count = 0;
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber)
        count += !link->has_ended;
    self->counters->publishers = count;
}

/* If the publisher was absent, this makes it present again. */
publisher_link_t *publisher_link_find(subscriber_t *self, uid128_t publisher)
{
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber)
        if (uid_equals(link->publisher, publisher))
            return link;
    LIST_EACH (publisher_link_t, link, &self->absent, in_subscriber)
        if (uid_equals(link->publisher, publisher)) {
            list_append(&self->links, &link->in_subscriber);
            self->absent_count--;
            if (!link->has_ended && link->absent_since == self->inbox.arrivals)
                subscriber_withdraw_unknown_gap(self);
            publisher_links_count(self);
            return link;
        }
    return NULL;
}

publisher_link_t *publisher_link_add(subscriber_t *self, const topic_head_t *mark)
{
    publisher_link_t *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    *link = (publisher_link_t){.subscriber = self,
                               .publisher = mark->publisher,
                               .number = mark->link,
                               .is_remote = mark->is_remote,
                               .fd = -1,
                               .position = mark->start};
    list_append(&self->links, &link->in_subscriber);
    pending_publisher_remove(self->file, pending_publisher_key(mark->publisher));
    publisher_links_count(self);
    return link;
}

void publisher_link_set_ended(subscriber_t *self, publisher_link_t *link)
{
    link->has_ended = true;
    pool_view_destroy(&link->pool);
    catch_up_end(self, link);
    publisher_links_count(self);
}

void publisher_link_forget(publisher_link_t *link)
{
    list_remove(&link->in_subscriber);
    pool_view_destroy(&link->pool);
    ring_input_close(&link->ring);
    if (link->entry_count == 0)
        free(link);
}

void publisher_link_drop_entry(publisher_link_t *link)
{
    if (--link->entry_count == 0 && !list_is_linked(&link->in_subscriber))
        free(link);
}

void publisher_link_skip_to(subscriber_t *self, publisher_link_t *link, uint64_t position)
{
    if (position <= link->position)
        return;
    catch_up_note_gap(self, link);
    subscriber_note_gap(self, (gap_t){.missed = position - link->position});
    link->position = position;
}

/*
 * While the buffer is over its limit, the answer is delayed to slow publishers down, but never so long that their close
 * fails.
 */
static void answer_unless_full(subscriber_t *self, publisher_link_t *link, int64_t now_ms)
{
    uint64_t others_cost = less_or_zero(self->charged_cost, link->received - link->released);
    int64_t timeout_ms = self->stall_timeout_ms < 0 ? ZJMS_FOREVER : self->stall_timeout_ms / 2;
    if (self->on_slow == ZJMS_ON_SLOW_BLOCK && others_cost > SUBSCRIBER_LIMIT && !subscriber_is_stalled(self) &&
        now_ms < time_after(link->owed_since_ms, timeout_ms)) {
        reactor_hasten_timer(self->reactor, &self->upkeep, now_ms + OWED_PAUSE_MS);
        return;
    }
    publisher_links_send_head(self, &(topic_head_t){.verb = TOPIC_ACK,
                                                    .publisher = link->publisher,
                                                    .link = link->number,
                                                    .released = link->released,
                                                    .position = link->position,
                                                    .ask = link->owed});
    link->owed = TOPIC_ASK_NOTHING;
}

static void on_mark(subscriber_t *self, publisher_link_t *link, const topic_head_t *mark)
{
    if (link->is_remote && mark->cost > link->received && mark->released <= link->received) {
        if (mark->ask != TOPIC_ASK_NOTHING)
            publisher_links_send_head(self, &(topic_head_t){.verb = TOPIC_RESEND,
                                                            .publisher = link->publisher,
                                                            .link = link->number,
                                                            .cost = link->received});
        return;
    }
    publisher_link_skip_to(self, link, mark->position);
    /* Frames that are lost for good must not hold credit. */
    if (mark->cost > link->received) {
        uint64_t lost_cost = mark->cost - link->received;
        link->received = mark->cost;
        publisher_link_release(self, link, lost_cost);
    }
    if (mark->ask == TOPIC_ASK_END)
        publisher_link_set_ended(self, link);
    if (mark->ask == TOPIC_ASK_NOTHING)
        return;
    link->owed = MAX(link->owed, mark->ask);
    link->owed_since_ms = clock_boot_ms();
    answer_unless_full(self, link, link->owed_since_ms);
}

static publisher_link_t *link_of_mark(subscriber_t *self, const topic_head_t *mark)
{
    if (mark->version != TOPIC_VERSION)
        return NULL;
    publisher_link_t *link = publisher_link_find(self, mark->publisher);
    if (link && mark->link <= link->number)
        return mark->link == link->number && mark->is_remote == link->is_remote ? link : NULL;
    /*
     * A new link number means that the publisher lost this subscriber's record for a while, so the gap's size is
     * unknown.
     */
    if (link) {
        ring_input_read(link->ring);
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
        publisher_link_forget(link);
    }
    return publisher_link_add(self, mark);
}

static bool is_wanted(const publisher_link_t *link, uint64_t position)
{
    return !link->has_ended && (link->is_remote ? position == link->position : position >= link->position);
}

void subscriber_set_late_hosts(subscriber_t *self, late_hosts_t hosts)
{
    self->late_hosts = hosts;
}

/* A late host's publisher may be heard before the dispatcher has seen that host catch up. */
static void note_late_hosts(subscriber_t *self, const topic_head_t *head)
{
    bool has_caught_up = late_hosts_read(&self->late_hosts, self->home);
    if (late_hosts_remove(&self->late_hosts, head->host) || has_caught_up)
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
}

static void on_data(subscriber_t *self, publisher_link_t *link, const topic_head_t *head, scan_t batches,
                    zmq_msg_t *frame)
{
    /* Publishers that have left come first. This one may be among them, and its end record has its newest messages. */
    publisher_links_read_home(self);
    if (!is_wanted(link, head->position))
        return;
    if (head->position != TOPIC_NEXT_POSITION)
        publisher_link_skip_to(self, link, head->position);
    subscriber_store(self, link, head->clock_ms, batches, frame);
    self->is_credit_low |= publisher_link_may_be_waiting(link);
}

/* A reference has a mark's position and cost, so one that cannot be followed leaves a gap of known size. */
static void on_reference(subscriber_t *self, publisher_link_t *link, topic_head_t head)
{
    zmq_msg_t frame;
    scan_t batches;
    if (link->is_remote || link->has_ended || head.link != link->number)
        return;
    if (!publisher_link_copy_frame(self, link, &head, &frame, &batches)) {
        on_mark(self, link, &head);
        return;
    }
    on_data(self, link, &head, batches, &frame);
    zmq_msg_close(&frame);
}

static bool has_messages(const topic_head_t *head)
{
    return head->verb == TOPIC_DATA || head->verb == TOPIC_REFERENCE;
}

/* Handle a mark, a gap or messages. `rest` follows the head, and `gaps` is the total from before the frame. */
static void handle_frame(publisher_link_t *link, const topic_head_t *head, scan_t rest, zmq_msg_t *frame, uint64_t gaps)
{
    subscriber_t *self = link->subscriber;
    if (late_hosts_remain(&self->late_hosts))
        note_late_hosts(self, head);
    if (link->is_remote && (head->verb == TOPIC_DATA || head->verb == TOPIC_MARK))
        clock_gauge_read(&link->clock, head->clock_ms, clock_boot_ms());
    if (head->verb == TOPIC_DATA)
        on_data(self, link, head, rest, frame);
    else if (head->verb == TOPIC_REFERENCE)
        on_reference(self, link, *head);
    else if (head->verb == TOPIC_MARK)
        on_mark(self, link, head);
    else if (head->verb == TOPIC_GAP)
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    if (has_messages(head) || gaps != subscriber_gap_total(self))
        self->on_ready(self->user);
}

static void on_ring_frame(void *publisher_link, slice_t bytes)
{
    publisher_link_t *link = publisher_link;
    scan_t scan = scan_of(bytes);
    topic_head_t head;
    zmq_msg_t frame;
    if (!topic_head_scan(&scan, &head) || head.verb == TOPIC_MARK)
        head = (topic_head_t){.verb = TOPIC_GAP};
    handle_frame(link, &head, scan, frame_of_ring(&frame, bytes), subscriber_gap_total(link->subscriber));
}

static void open_ring(publisher_link_t *link, const topic_head_t *head)
{
    subscriber_t *self = link->subscriber;
    int fds[RING_FDS];
    if (!offer_claim(self->offers, (offer_token_t){head->publisher, head->offer}, fds, RING_FDS))
        return;
    /* Only a frame on the socket can show that a disconnection was about an earlier user of the descriptor. */
    if (!link->ring && head->link == link->number && !link->is_disconnected)
        link->ring =
            ring_input_open(socket_ring_poller(self->socket), fds, (uint32_t)head->frames, on_ring_frame, link);
    offer_close_fds(fds, RING_FDS);
}

static void note_connection(publisher_link_t *link, const topic_head_t *head, zmq_msg_t *frame)
{
    /* This is slow, since libzmq parses it from text. For a local publisher it changes only after a disconnection. */
    if (head->verb == TOPIC_MARK || link->is_remote || link->is_disconnected || link->fd < 0)
        link->fd = zmq_msg_get(frame, ZMQ_SRCFD);
    link->is_disconnected = false;
}

void publisher_links_on_frame(void *subscriber, zmq_msg_t *frame)
{
    subscriber_t *self = subscriber;
    scan_t scan = scan_of(frame_bytes(frame));
    topic_head_t head;
    if (!topic_head_scan(&scan, &head))
        return;
    uint64_t gaps = subscriber_gap_total(self);
    publisher_link_t *link =
        head.verb == TOPIC_MARK ? link_of_mark(self, &head) : publisher_link_find(self, head.publisher);
    if (!link)
        return;
    ring_input_read(link->ring);
    if (head.verb == TOPIC_CAUGHT_UP) {
        catch_up_end(self, link);
    } else if (head.verb == TOPIC_RING) {
        open_ring(link, &head);
    } else if (head.verb == TOPIC_POOL) {
        publisher_link_map_pool(self, link, &head);
    } else if (has_messages(&head) || head.verb == TOPIC_MARK || head.verb == TOPIC_GAP) {
        note_connection(link, &head, frame);
        handle_frame(link, &head, scan, frame, gaps);
    }
    ring_input_count_socket_frame(link->ring);
}

static void upkeep(void *subscriber)
{
    subscriber_t *self = subscriber;
    uint64_t gaps = subscriber_gap_total(self), arrivals = self->inbox.arrivals;
    int64_t now_ms = clock_boot_ms();
    if (self->polls_end_records)
        reactor_hasten_timer(self->reactor, &self->upkeep, now_ms + END_RECORD_PAUSE_MS);
    publisher_links_read_home(self);
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber) {
        if (link->is_disconnected)
            publisher_link_settle_departure(self, link, now_ms);
        else if (link->owed != TOPIC_ASK_NOTHING)
            answer_unless_full(self, link, now_ms);
    }
    if (gaps != subscriber_gap_total(self) || arrivals != self->inbox.arrivals)
        self->on_ready(self->user);
}

void publisher_links_on_disconnection(subscriber_t *self, int fd)
{
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber)
        if (link->fd == fd && !link->is_disconnected) {
            /* If it dials again, frames may have been lost, and the ring could not tell their order. */
            ring_input_refuse_more(link->ring);
            ring_input_read(link->ring);
            link->is_disconnected = true;
            link->disconnected_ms = clock_boot_ms();
            /*
             * The event may be about an earlier user of the descriptor. If this publisher is still connected, it will
             * answer.
             */
            if (link->is_remote && !link->has_ended)
                publisher_links_greet(self);
        }
    upkeep(self);
}

zjms_err_t publisher_links_init(subscriber_t *self)
{
    list_init(&self->links);
    list_init(&self->absent);
    subscriber_init_copies(self);
    self->end_records_generation = self->home ? registry_generation(self->home, REGISTRY_END_RECORDS) : 0;
    self->progress = (reactor_timer_t){.fire = report_progress, .user = self};
    self->upkeep = (reactor_timer_t){.fire = upkeep, .user = self};
    return buffer_reserve(&self->head, HEAD_CAPACITY) ? ZJMS_OK : error_no_memory();
}

void publisher_links_free(subscriber_t *self)
{
    publisher_links_send_head(self, &(topic_head_t){.verb = TOPIC_BYE});
    LIST_EACH (publisher_link_t, link, &self->links, in_subscriber)
        publisher_link_forget(link);
    LIST_EACH (publisher_link_t, link, &self->absent, in_subscriber)
        publisher_link_forget(link);
    reactor_stop_timer(&self->progress);
    reactor_stop_timer(&self->upkeep);
    reactor_stop_timer(&self->catch_up.timer);
    subscriber_free_copies(self);
    buffer_free(&self->head);
    buffer_free(&self->late_hosts.ids);
}
