/* The subscriber's dealings with its publishers: positions, credit and answers. */
#include "link/sub/subscriber_state.h"

#include <stdlib.h>

#include "base/numbers.h"

enum { LONGEST_PROGRESS_PAUSE_MS = 50, OWED_PAUSE_MS = 10, HEAD_CAPACITY = 128 };

void sources_greet(subscriber_t *self)
{
    if (self->socket)
        socket_send_bytes(self->socket, slice_of(TOPIC_GREETING));
}

static void send_head(subscriber_t *self, const topic_head_t *head)
{
    buffer_clear(&self->head);
    topic_head_pack(&self->head, head);
    if (!self->head.failed && self->socket)
        socket_send_bytes(self->socket, buffer_slice(&self->head));
}

void source_send_credit(subscriber_t *self, source_t *source)
{
    source->reported = source->released;
    if (!source->has_ended)
        send_head(self, &(topic_head_t){.verb = TOPIC_CREDIT,
                                        .publisher = source->publisher,
                                        .link = source->number,
                                        .released = source->released});
}

static bool is_short_of_credit(const source_t *source)
{
    return !source->has_ended && source->received - source->reported >= SUBSCRIBER_WINDOW / 2;
}

/* Even a publisher that gets no credit by it learns that the subscriber is not stalled. */
static void report_progress(void *subscriber)
{
    subscriber_t *self = subscriber;
    self->reported_ms = clock_boot_ms();
    self->is_pressed = false;
    LIST_EACH (source_t, source, &self->sources, link) {
        if (is_short_of_credit(source))
            source_send_credit(self, source);
        self->is_pressed |= is_short_of_credit(source);
    }
}

void sources_note_progress(subscriber_t *self)
{
    int64_t pause_ms = self->stall_timeout_ms < 0 ? NEVER : self->stall_timeout_ms / 4;
    reactor_start_timer(self->reactor, &self->progress,
                        self->reported_ms + MAX(1, MIN(pause_ms, LONGEST_PROGRESS_PAUSE_MS)));
}

void sources_count(subscriber_t *self)
{
    uint64_t count = 0;
    LIST_EACH (source_t, source, &self->sources, link)
        count += !source->has_ended;
    self->counters->publishers = count;
}

/* One that was absent is present again. */
source_t *source_find(subscriber_t *self, uid128_t publisher)
{
    LIST_EACH (source_t, source, &self->sources, link)
        if (uid_equals(source->publisher, publisher))
            return source;
    LIST_EACH (source_t, source, &self->absent, link)
        if (uid_equals(source->publisher, publisher)) {
            list_append(&self->sources, &source->link);
            self->absent_count--;
            if (!source->has_ended && source->absent_since == self->inbox.arrivals)
                subscriber_withdraw_unknown_gap(self);
            sources_count(self);
            return source;
        }
    return NULL;
}

source_t *source_add(subscriber_t *self, const topic_head_t *mark)
{
    source_t *source = malloc(sizeof *source);
    if (!source)
        return NULL;
    *source = (source_t){.publisher = mark->publisher,
                         .number = mark->link,
                         .is_remote = mark->is_remote,
                         .fd = -1,
                         .position = mark->start};
    list_append(&self->sources, &source->link);
    caller_strike_out(self->file, caller_of(mark->publisher));
    sources_count(self);
    return source;
}

void source_set_ended(subscriber_t *self, source_t *source)
{
    source->has_ended = true;
    sources_count(self);
}

void source_forget(source_t *source)
{
    list_remove(&source->link);
    if (source->bundles == 0)
        free(source);
}

void source_drop_bundle(source_t *source)
{
    if (--source->bundles == 0 && !list_is_linked(&source->link))
        free(source);
}

void source_skip_to(subscriber_t *self, source_t *source, uint64_t position)
{
    if (position <= source->position)
        return;
    subscriber_note_gap(self, (gap_t){.missed = position - source->position});
    source->position = position;
}

/* Holding an answer back slows a publisher down as credit would, but must not make its close fail. */
static void answer_if_there_is_room(subscriber_t *self, source_t *source, int64_t now_ms)
{
    uint64_t others_cost = less_or_zero(self->paid_cost, source->received - source->released);
    int64_t timeout_ms = self->stall_timeout_ms < 0 ? ZJMS_FOREVER : self->stall_timeout_ms / 2;
    if (self->on_slow == ZJMS_ON_SLOW_BLOCK && others_cost > SUBSCRIBER_LIMIT && !subscriber_is_stalled(self) &&
        now_ms < time_after(source->owed_since_ms, timeout_ms)) {
        reactor_hasten_timer(self->reactor, &self->upkeep, now_ms + OWED_PAUSE_MS);
        return;
    }
    send_head(self, &(topic_head_t){.verb = TOPIC_ACK,
                                    .publisher = source->publisher,
                                    .link = source->number,
                                    .released = source->released,
                                    .position = source->position,
                                    .ask = source->owed});
    source->owed = TOPIC_ASK_NOTHING;
}

static void on_mark(subscriber_t *self, source_t *source, const topic_head_t *mark)
{
    if (source->is_remote && mark->cost > source->received && mark->released <= source->received) {
        if (mark->ask != TOPIC_ASK_NOTHING)
            send_head(self, &(topic_head_t){.verb = TOPIC_RESEND,
                                            .publisher = source->publisher,
                                            .link = source->number,
                                            .cost = source->received});
        return;
    }
    source_skip_to(self, source, mark->position);
    /* Frames that are lost for good hold no credit. */
    if (mark->cost > source->received) {
        uint64_t lost_cost = mark->cost - source->received;
        source->received = mark->cost;
        source_release(self, source, lost_cost);
    }
    if (mark->ask == TOPIC_ASK_END)
        source_set_ended(self, source);
    if (mark->ask == TOPIC_ASK_NOTHING)
        return;
    source->owed = MAX(source->owed, mark->ask);
    source->owed_since_ms = clock_boot_ms();
    answer_if_there_is_room(self, source, source->owed_since_ms);
}

static source_t *source_of_mark(subscriber_t *self, const topic_head_t *mark)
{
    if (mark->version != TOPIC_VERSION)
        return NULL;
    source_t *source = source_find(self, mark->publisher);
    if (source && mark->link <= source->number)
        return mark->link == source->number && mark->is_remote == source->is_remote ? source : NULL;
    /* The publisher had lost our record for a while, and so cannot say what it published meanwhile. */
    if (source) {
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
        source_forget(source);
    }
    return source_add(self, mark);
}

static bool is_wanted(const source_t *source, uint64_t position)
{
    return !source->has_ended && (source->is_remote ? position == source->position : position >= source->position);
}

void subscriber_set_late_hosts(subscriber_t *self, late_hosts_t hosts)
{
    self->late_hosts = hosts;
}

/* A late host's publisher may be heard before the dispatcher has seen that host catch up. */
static void note_late_hosts(subscriber_t *self, const topic_head_t *head)
{
    bool has_caught_up = late_hosts_read(&self->late_hosts, self->home);
    if (late_hosts_strike(&self->late_hosts, head->host) || has_caught_up)
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
}

void sources_on_frame(void *subscriber, zmq_msg_t *frame)
{
    subscriber_t *self = subscriber;
    scan_t scan = scan_of(frame_bytes(frame));
    topic_head_t head;
    if (!topic_head_scan(&scan, &head) || (head.verb != TOPIC_MARK && head.verb != TOPIC_DATA))
        return;
    uint64_t gaps = self->counters->gaps;
    source_t *source = head.verb == TOPIC_MARK ? source_of_mark(self, &head) : source_find(self, head.publisher);
    if (!source)
        return;
    if (late_hosts_remain(&self->late_hosts))
        note_late_hosts(self, &head);
    if (source->is_remote)
        clock_gauge_read(&source->clock, head.clock_ms, clock_boot_ms());
    /* libzmq parses this from text. On this host it changes only after a disconnection. */
    if (head.verb == TOPIC_MARK || source->is_remote || source->is_disconnected || source->fd < 0)
        source->fd = zmq_msg_get(frame, ZMQ_SRCFD);
    source->is_disconnected = false;
    if (head.verb == TOPIC_MARK) {
        on_mark(self, source, &head);
    } else if (is_wanted(source, head.position)) {
        if (head.position != TOPIC_NEXT_POSITION)
            source_skip_to(self, source, head.position);
        sources_read_home(self);
        subscriber_store(self, source, scan, frame);
        self->is_pressed |= is_short_of_credit(source);
    }
    if (head.verb == TOPIC_DATA || gaps != self->counters->gaps)
        self->on_ready(self->user);
}

static void upkeep(void *subscriber)
{
    subscriber_t *self = subscriber;
    uint64_t gaps = self->counters->gaps;
    int64_t now_ms = clock_boot_ms();
    sources_read_home(self);
    LIST_EACH (source_t, source, &self->sources, link) {
        if (source->is_disconnected)
            source_settle_departure(self, source, now_ms);
        else if (source->owed != TOPIC_ASK_NOTHING)
            answer_if_there_is_room(self, source, now_ms);
    }
    if (gaps != self->counters->gaps)
        self->on_ready(self->user);
}

void sources_on_disconnection(subscriber_t *self, int fd)
{
    LIST_EACH (source_t, source, &self->sources, link)
        if (source->fd == fd && !source->is_disconnected) {
            source->is_disconnected = true;
            source->disconnected_ms = clock_boot_ms();
            /* The descriptor may have had an earlier owner. If this one is still there, it will answer. */
            if (source->is_remote && !source->has_ended)
                sources_greet(self);
        }
    upkeep(self);
}

zjms_err_t sources_init(subscriber_t *self)
{
    list_init(&self->sources);
    list_init(&self->absent);
    self->end_records_generation = registry_generation(self->home, REGISTRY_END_RECORDS);
    self->progress = (reactor_timer_t){.fire = report_progress, .user = self};
    self->upkeep = (reactor_timer_t){.fire = upkeep, .user = self};
    return buffer_reserve(&self->head, HEAD_CAPACITY) ? ZJMS_OK : error_no_memory();
}

void sources_free(subscriber_t *self)
{
    send_head(self, &(topic_head_t){.verb = TOPIC_BYE});
    LIST_EACH (source_t, source, &self->sources, link)
        source_forget(source);
    LIST_EACH (source_t, source, &self->absent, link)
        source_forget(source);
    reactor_stop_timer(&self->progress);
    reactor_stop_timer(&self->upkeep);
    buffer_free(&self->head);
    buffer_free(&self->late_hosts.ids);
}
