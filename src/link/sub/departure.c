/*
 * Works out whether a publisher that left without closing its link lost any messages. It uses the publisher's end
 * record, its lock, or a timeout for one on another host.
 */
#include "link/sub/subscriber_state.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "registry/lock.h"

enum { LONGEST_DEATH_PAUSE_MS = 5000 };
/* A publisher on another host that is not back this soon after losing its connection may have died. */
enum { RETURN_GRACE_MS = 2000, MOST_ABSENT = 4096 };

/* A copy of an end record that has a tail. */
typedef struct {
    int64_t clock_ms; /* of its first frame */
    topic_head_t mark;
    block_t *block;
} tail_t;

typedef struct {
    subscriber_t *subscriber;
    bool is_complete;
    buffer_t tails;
} end_record_search_t;

static bool scan_tail_frame(scan_t *tail, topic_head_t *head, scan_t *batches)
{
    uint64_t position = scan_uint(tail);
    *batches = scan_of(scan_bin(tail));
    bool is_data = topic_head_scan(batches, head) && head->verb == TOPIC_DATA;
    head->position = position;
    return is_data;
}

static void store_tail(subscriber_t *self, publisher_link_t *link, const topic_head_t *mark)
{
    if (link->is_remote)
        clock_gauge_read(&link->clock, mark->clock_ms, clock_boot_ms());
    topic_head_t head;
    for (scan_t tail = scan_of(mark->tail), batches; scan_more(&tail) && scan_tail_frame(&tail, &head, &batches);) {
        if (head.position < link->position || head.position >= mark->position)
            continue;
        publisher_link_skip_to(self, link, head.position);
        subscriber_store(self, link, head.clock_ms, batches, NULL);
    }
}

static zjms_err_t apply_end_record(end_record_search_t *search, const topic_head_t *mark)
{
    subscriber_t *self = search->subscriber;
    /* A link that is added here is kept, to reject late frames that have now been counted as missed. */
    publisher_link_t *link = publisher_link_find(self, mark->publisher);
    if (!link)
        link = publisher_link_add(self, mark);
    /* Frames that are still in the socket must be read first, unless a tail has them or newer ones. */
    if (!link || (link->fd >= 0 && !link->is_disconnected && mark->tail.size == 0)) {
        search->is_complete = false;
        return ZJMS_OK;
    }
    if (mark->link == 0 && !link->has_ended)
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    publisher_link_set_ended(self, link);
    store_tail(self, link, mark);
    publisher_link_skip_to(self, link, mark->position);
    subscriber_unresponsive_remove(self->home, self->id);
    const uid128_t key[] = {self->id, mark->publisher};
    return record_remove(self->home, REGISTRY_END_RECORDS, (slice_t){(const char *)key, sizeof key});
}

static zjms_err_t take_end_record(void *user, const record_t *record)
{
    end_record_search_t *search = user;
    scan_t scan = scan_of(record->value);
    tail_t tail;
    if (record->key.size < UID_SIZE || memcmp(record->key.data, search->subscriber->id.bytes, UID_SIZE) != 0 ||
        !topic_head_scan(&scan, &tail.mark) || tail.mark.verb != TOPIC_MARK)
        return ZJMS_OK;
    topic_head_t first;
    scan_t frames = scan_of(tail.mark.tail);
    if (!scan_tail_frame(&frames, &first, &scan) || !buffer_reserve(&search->tails, sizeof tail) ||
        !(tail.block = block_new_copy(tail.mark.tail, &tail.mark.tail)))
        return apply_end_record(search, &tail.mark);
    tail.clock_ms = first.clock_ms;
    buffer_append(&search->tails, &tail, sizeof tail);
    return ZJMS_OK;
}

static int compare_tails(const void *a, const void *b)
{
    int64_t first_ms = ((const tail_t *)a)->clock_ms, second_ms = ((const tail_t *)b)->clock_ms;
    return (first_ms > second_ms) - (first_ms < second_ms);
}

/* Records are listed in no order, and the newest messages must come last. */
static zjms_err_t apply_tails(end_record_search_t *search, zjms_err_t err)
{
    tail_t *tails = (tail_t *)(void *)search->tails.data;
    size_t count = search->tails.size / sizeof *tails;
    if (count > 1)
        qsort(tails, count, sizeof *tails, compare_tails);
    for (size_t i = 0; i < count; i++) {
        if (err == ZJMS_OK)
            err = apply_end_record(search, &tails[i].mark);
        block_release(tails[i].block);
    }
    buffer_free(&search->tails);
    return err;
}

/* False when the registry could not be read. */
static bool read_end_records(subscriber_t *self)
{
    uint64_t generation = registry_generation(self->home, REGISTRY_END_RECORDS);
    if (generation == self->end_records_generation)
        return true;
    end_record_search_t search = {.subscriber = self, .is_complete = true};
    zjms_err_t err = apply_tails(&search, record_each(self->home, REGISTRY_END_RECORDS, take_end_record, &search));
    if (err == ZJMS_OK && search.is_complete)
        self->end_records_generation = generation;
    return err == ZJMS_OK;
}

static void notice_dead_pending_publishers(subscriber_t *self)
{
    subscriber_file_t *file = self->file;
    for (size_t i = 0; i < MOST_PENDING_PUBLISHERS && file->pending_count > 0; i++) {
        uint64_t publisher_key = file->pending_publishers[i];
        uid128_t connection = {0};
        memcpy(connection.bytes, &publisher_key, sizeof publisher_key);
        if (publisher_key == 0 || connection_is_alive(self->home, connection) || !read_end_records(self) ||
            file->pending_publishers[i] != publisher_key)
            continue;
        pending_publisher_remove(file, publisher_key);
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    }
}

/* The counter is checked first, so that end records piling up for a suspended subscriber cost the others no search. */
void publisher_links_read_home(subscriber_t *self)
{
    uint64_t brought = self->counters->end_records;
    if (brought == self->end_records_taken && self->file->pending_count == 0)
        return;
    uint64_t generation = registry_generation(self->home, REGISTRY_END_RECORDS);
    if (read_end_records(self) && self->end_records_generation >= generation)
        self->end_records_taken = brought;
    notice_dead_pending_publishers(self);
}

/*
 * A publisher writes any end record before it disconnects, and releases its lock last. If it disconnected with neither
 * an end mark nor an end record, it has died once its lock is free, which may be a moment later. Until then it may
 * redial.
 */
static void settle_local_departure(subscriber_t *self, publisher_link_t *link, int64_t now_ms)
{
    bool is_alive = !link->has_ended && connection_is_alive(self->home, link->publisher);
    const uid128_t key[] = {self->id, link->publisher};
    bool has_end_record = record_exists(self->home, REGISTRY_END_RECORDS, (slice_t){(const char *)key, sizeof key});
    if ((has_end_record && !read_end_records(self)) || (is_alive && !link->has_ended)) {
        reactor_hasten_timer(self->reactor, &self->upkeep,
                             now_ms + MAX(1, MIN(now_ms - link->disconnected_ms, LONGEST_DEATH_PAUSE_MS)));
        return;
    }
    if (!link->has_ended)
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    publisher_link_set_ended(self, link);
    publisher_link_forget(link);
    offer_port_sweep(self->offers);
}

/* Its position is kept, so that if only the network failed, it resumes from there and nothing is missed. */
static void settle_remote_departure(subscriber_t *self, publisher_link_t *link, int64_t now_ms)
{
    int64_t end_ms = link->disconnected_ms + RETURN_GRACE_MS;
    if (!link->has_ended && now_ms < end_ms) {
        reactor_hasten_timer(self->reactor, &self->upkeep, end_ms);
        return;
    }
    if (!link->has_ended)
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    link->absent_since = self->inbox.arrivals;
    list_append(&self->absent, &link->in_subscriber);
    publisher_links_count(self);
    if (self->absent_count < MOST_ABSENT)
        self->absent_count++;
    else
        publisher_link_forget(CONTAINER_OF(self->absent.next, publisher_link_t, in_subscriber));
}

void publisher_link_settle_departure(subscriber_t *self, publisher_link_t *link, int64_t now_ms)
{
    (link->is_remote ? settle_remote_departure : settle_local_departure)(self, link, now_ms);
}
