/* The subscriber's dealings with its publishers: positions, credit, answers, and how each one left. */
#include "link/subscriber_state.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "registry/lock.h"

enum { LONGEST_PROGRESS_PAUSE_MS = 50, OWED_PAUSE_MS = 10, LONGEST_DEATH_PAUSE_MS = 5000, HEAD_CAPACITY = 128 };
/* A publisher on another host that is not back this soon after losing its connection may have died. */
enum { RETURN_GRACE_MS = 2000, MOST_ABSENT = 4096 };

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

static void count_publishers(subscriber_t *self)
{
    uint64_t count = 0;
    LIST_EACH (source_t, source, &self->sources, link)
        count += !source->has_ended;
    self->counters->publishers = count;
}

/* One that was absent is present again. */
static source_t *find(subscriber_t *self, uid128_t publisher)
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
            count_publishers(self);
            return source;
        }
    return NULL;
}

static void strike_out(subscriber_file_t *file, uint64_t caller)
{
    for (size_t i = 0; i < SUBSCRIBER_CALLERS && file->caller_count > 0; i++)
        if (file->callers[i] == caller) {
            file->callers[i] = 0;
            file->caller_count--;
        }
}

static source_t *add(subscriber_t *self, const topic_head_t *mark)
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
    strike_out(self->file, caller_of(mark->publisher));
    count_publishers(self);
    return source;
}

static void set_ended(subscriber_t *self, source_t *source)
{
    source->has_ended = true;
    count_publishers(self);
}

static void forget(source_t *source)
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

static void skip_to(subscriber_t *self, source_t *source, uint64_t position)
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
    int64_t patience_ms = self->stall_timeout_ms < 0 ? ZJMS_FOREVER : self->stall_timeout_ms / 2;
    if (self->on_slow == ZJMS_ON_SLOW_BLOCK && others_cost > SUBSCRIBER_LIMIT && !subscriber_is_stalled(self) &&
        now_ms < time_after(source->owed_since_ms, patience_ms)) {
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
    skip_to(self, source, mark->position);
    /* Frames that are lost for good hold no credit. */
    if (mark->cost > source->received) {
        uint64_t lost_cost = mark->cost - source->received;
        source->received = mark->cost;
        source_release(self, source, lost_cost);
    }
    if (mark->ask == TOPIC_ASK_END)
        set_ended(self, source);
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
    source_t *source = find(self, mark->publisher);
    if (source && mark->link <= source->number)
        return mark->link == source->number && mark->is_remote == source->is_remote ? source : NULL;
    /* The publisher had lost our record for a while, and so cannot say what it published meanwhile. */
    if (source) {
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
        forget(source);
    }
    return add(self, mark);
}

static bool is_wanted(const source_t *source, uint64_t position)
{
    return !source->has_ended && (source->is_remote ? position == source->position : position >= source->position);
}

void sources_on_frame(void *subscriber, zmq_msg_t *frame)
{
    subscriber_t *self = subscriber;
    scan_t scan = scan_of(frame_bytes(frame));
    topic_head_t head;
    if (!topic_head_scan(&scan, &head) || (head.verb != TOPIC_MARK && head.verb != TOPIC_DATA))
        return;
    uint64_t gaps = self->counters->gaps;
    source_t *source = head.verb == TOPIC_MARK ? source_of_mark(self, &head) : find(self, head.publisher);
    if (!source)
        return;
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
            skip_to(self, source, head.position);
        if (self->file->caller_count > 0)
            sources_read_home(self);
        subscriber_store(self, source, scan, frame);
        self->is_pressed |= is_short_of_credit(source);
    }
    if (head.verb == TOPIC_DATA || gaps != self->counters->gaps)
        self->on_ready(self->user);
}

typedef struct {
    subscriber_t *subscriber;
    bool is_complete;
} farewell_search_t;

static zjms_err_t take_farewell(void *user, const record_t *record)
{
    farewell_search_t *search = user;
    subscriber_t *self = search->subscriber;
    scan_t scan = scan_of(record->value);
    topic_head_t mark;
    if (record->key.size < UID_SIZE || memcmp(record->key.data, self->id.bytes, UID_SIZE) != 0 ||
        !topic_head_scan(&scan, &mark) || mark.verb != TOPIC_MARK)
        return ZJMS_OK;
    /* A source that is made here stays, to turn away frames that come late and are now counted as missed. */
    source_t *source = find(self, mark.publisher);
    if (!source)
        source = add(self, &mark);
    if (!source || (source->fd >= 0 && !source->is_disconnected)) {
        search->is_complete = false;
        return ZJMS_OK;
    }
    skip_to(self, source, mark.position);
    set_ended(self, source);
    return record_remove(self->home, REGISTRY_FAREWELLS, record->key);
}

/* False when the registry could not be read. */
static bool read_farewells(subscriber_t *self)
{
    uint64_t generation = registry_generation(self->home, REGISTRY_FAREWELLS);
    if (generation == self->farewells_generation)
        return true;
    farewell_search_t search = {.subscriber = self, .is_complete = true};
    zjms_err_t err = record_each(self->home, REGISTRY_FAREWELLS, take_farewell, &search);
    if (err == ZJMS_OK && search.is_complete)
        self->farewells_generation = generation;
    return err == ZJMS_OK;
}

static void notice_dead_callers(subscriber_t *self)
{
    subscriber_file_t *file = self->file;
    for (size_t i = 0; i < SUBSCRIBER_CALLERS && file->caller_count > 0; i++) {
        uint64_t caller = file->callers[i];
        uid128_t connection = {0};
        memcpy(connection.bytes, &caller, sizeof caller);
        if (caller == 0 || connection_is_alive(self->home, connection) || !read_farewells(self) ||
            file->callers[i] != caller)
            continue;
        strike_out(file, caller);
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    }
}

void sources_read_home(subscriber_t *self)
{
    read_farewells(self);
    notice_dead_callers(self);
}

/*
 * A publisher writes any farewell before it disconnects, and gives up its lock last of all. One that disconnected with
 * neither an end nor a farewell has died once its lock is free, which may be a moment later; else it will dial again.
 */
static void settle_departure(subscriber_t *self, source_t *source, int64_t now_ms)
{
    bool is_alive = !source->has_ended && connection_is_alive(self->home, source->publisher);
    if (!read_farewells(self) || (is_alive && !source->has_ended)) {
        reactor_hasten_timer(self->reactor, &self->upkeep,
                             now_ms + MAX(1, MIN(now_ms - source->disconnected_ms, LONGEST_DEATH_PAUSE_MS)));
        return;
    }
    if (!source->has_ended)
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    set_ended(self, source);
    forget(source);
}

/* Its position is kept, so that if it was only cut off, it goes on from there and nothing is missed. */
static void settle_remote_departure(subscriber_t *self, source_t *source, int64_t now_ms)
{
    int64_t end_ms = source->disconnected_ms + RETURN_GRACE_MS;
    if (!source->has_ended && now_ms < end_ms) {
        reactor_hasten_timer(self->reactor, &self->upkeep, end_ms);
        return;
    }
    if (!source->has_ended)
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    source->absent_since = self->inbox.arrivals;
    list_append(&self->absent, &source->link);
    count_publishers(self);
    if (self->absent_count < MOST_ABSENT)
        self->absent_count++;
    else
        forget(CONTAINER_OF(self->absent.next, source_t, link));
}

static void upkeep(void *subscriber)
{
    subscriber_t *self = subscriber;
    uint64_t gaps = self->counters->gaps;
    int64_t now_ms = clock_boot_ms();
    sources_read_home(self);
    LIST_EACH (source_t, source, &self->sources, link) {
        if (source->is_disconnected && source->is_remote)
            settle_remote_departure(self, source, now_ms);
        else if (source->is_disconnected)
            settle_departure(self, source, now_ms);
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
    self->farewells_generation = registry_generation(self->home, REGISTRY_FAREWELLS);
    self->progress = (reactor_timer_t){.fire = report_progress, .user = self};
    self->upkeep = (reactor_timer_t){.fire = upkeep, .user = self};
    return buffer_reserve(&self->head, HEAD_CAPACITY) ? ZJMS_OK : error_no_memory();
}

void sources_free(subscriber_t *self)
{
    send_head(self, &(topic_head_t){.verb = TOPIC_BYE});
    LIST_EACH (source_t, source, &self->sources, link)
        forget(source);
    LIST_EACH (source_t, source, &self->absent, link)
        forget(source);
    reactor_stop_timer(&self->progress);
    reactor_stop_timer(&self->upkeep);
    buffer_free(&self->head);
}
