#include "queue/cluster/forward_link.h"

#include "queue/cluster/group_handover.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_export.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/state.h"

enum { OFFERS_MOST = 3, RETRY_MS = 5, RETRY_MOST_MS = 500, CREDIT_LIFE_MS = 100 };

void forward_link_restart(forwarder_t *self)
{
    engine_t *engine = self->queue->engine;
    delivery_ranges_t *in_flight = &self->forward_link.in_flight;
    while (in_flight->count > 0) {
        delivery_range_t range = delivery_ranges_pop(engine, in_flight, UINT64_MAX);
        delivery_range_give_back(engine, &range);
    }
    delivery_ranges_free(engine, in_flight);
    ranges_add_all(&self->unscanned, &self->forward_link.held_in_flight);
    ranges_free(&self->forward_link.held_in_flight);
    for (unsigned i = 0; i < PRIORITY_COUNT && self->queue->cluster->is_sending; i++)
        self->queue->cluster->in_doubt[i] = MAX(self->queue->cluster->in_doubt[i], self->forward_link.sent_end[i]);
    if (self->queue->cluster->is_sending)
        queue_save(self->queue);
    self->queue->cluster->is_sending = false;
    self->forward_link = (struct forward_link){.serial = engine_serial(engine), .credit_ms = engine->now_ms};
    queue_wake(self->queue);
}

bool forward_link_was_told(const forwarder_t *self, offer_answer_t answer)
{
    return self->forward_link.has_offer_reply && self->forward_link.offer_reply.answer == answer &&
           self->forward_link.offers == 0;
}

bool forward_link_lacks_credit(const forwarder_t *self)
{
    return self->forward_link.has_offer_reply && self->forward_link.offer_reply.answer == OFFER_OPEN &&
           self->forward_link.was_refused_credit;
}

static void wake(engine_timer_t *timer)
{
    queue_wake(CONTAINER_OF(timer, forwarder_t, timer)->queue);
}

void forward_link_wake_at(forwarder_t *self, int64_t at_ms)
{
    timer_set(&self->queue->engine->timers, &self->timer, at_ms, wake);
}

/*
 * The partner got everything below its watermark over earlier links. What is still busy here was sent to it as held,
 * even if it has since lost that.
 */
static void take_first_mark(forwarder_t *self, unsigned level, uint64_t mark)
{
    queue_t *queue = self->queue;
    for (range_t part = {0, level_start(level)}; part.to < mark;) {
        part.from = part.to;
        range_t exported = unacked_exports_next(queue, part.from);
        range_t busy = ranges_next(&queue->busy, part.from);
        if (exported.from == part.from) {
            part.to = exported.to;
            continue;
        }
        part.to = MIN(MIN(mark, exported.from), busy.from == part.from ? busy.to : busy.from);
        if (busy.from == part.from)
            unacked_exports_add(queue, queue->cluster->partner, part);
        else
            ranges_add(&self->confirmed, part.from, part.to);
    }
    self->forward_link.sent_end[level] = mark;
}

static void confirm_held(forwarder_t *self, unsigned level, uint64_t mark)
{
    ranges_t *held = &self->forward_link.held_in_flight;
    for (range_t next; (next = ranges_next(held, level_start(level))).from < mark;) {
        next.to = MIN(next.to, mark);
        ranges_remove(held, next.from, next.to);
        unacked_exports_add(self->queue, self->queue->cluster->partner, next);
    }
}

static void take_marks(forwarder_t *self, scan_t *results)
{
    engine_t *engine = self->queue->engine;
    delivery_ranges_t *in_flight = &self->forward_link.in_flight;
    uint64_t marks[PRIORITY_COUNT];
    scan_fields(results, PRIORITY_COUNT);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++) {
        uint64_t mark = scan_uint(results);
        marks[i] = MIN(mark, self->queue->levels[i].offered);
        if (!self->forward_link.has_offer_reply)
            take_first_mark(self, i, marks[i]);
        confirm_held(self, i, marks[i]);
        self->forward_link.confirmed_end[i] = MAX(self->forward_link.confirmed_end[i], marks[i]);
    }
    while (in_flight->count > 0) {
        uint64_t position = delivery_ranges_at(in_flight, 0)->position;
        uint64_t count = less_or_zero(marks[position_level(position)], position);
        if (count == 0)
            return;
        delivery_range_t range = delivery_ranges_pop(engine, in_flight, count);
        delivery_range_settle(engine, &range);
    }
}

typedef struct {
    uint64_t queue;
    uint64_t serial;
    uint64_t offered_bytes;
    bool was_only_asking;
    bool was_paused;
} offer_args_t;

/* After an error the results are empty, which reads as no answer and no credit. */
static void got_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    offer_args_t offer = ARGS_AS(offer_args_t, args);
    queue_t *queue = queue_find(host->engine, offer.queue);
    struct forward_link *forward_link =
        queue && queue->cluster->forwarder ? &queue->cluster->forwarder->forward_link : NULL;
    if (!forward_link || forward_link->serial != offer.serial)
        return;
    offer_reply_t offer_reply = {.answer = (offer_answer_t)scan_uint_up_to(results, OFFER_GONE)};
    offer_reply.host = scan_uid(results);
    offer_reply.queue = scan_uint(results);
    uint64_t credit = scan_uint_up_to(results, INT64_MAX);
    take_marks(queue->cluster->forwarder, results);
    /* OFFER_RELEASED is valid only if nothing was sent after the offer that it answers. */
    if (offer_reply.answer == OFFER_RELEASED && offer.offered_bytes != forward_link->sent_bytes)
        offer_reply.answer = OFFER_MOVING;
    if (err == ZJMS_OK && !results->failed) {
        forward_link->offer_reply = offer_reply;
        forward_link->has_offer_reply = true;
        if (offer.was_paused && offer_reply.answer == OFFER_OPEN)
            queue_set_paused(queue, false);
    }
    forward_link->offers--;
    forward_link->was_refused_credit = credit == 0;
    forward_link->credit_end = offer.offered_bytes + credit;
    forward_link->credit_ms = host->engine->now_ms;
    /*
     * Back off when only asking. A former owner whose directory lags keeps granting credit in place of OFFER_RELEASED.
     */
    forward_link->retry_ms =
        credit > 0 && !offer.was_only_asking ? 0 : MIN(2 * forward_link->retry_ms + RETRY_MS, RETRY_MOST_MS);
    forward_link->next_offer_ms = host->engine->now_ms + forward_link->retry_ms;
    queue_wake(queue);
}

static void make_offer(forwarder_t *self, host_t *partner, uint64_t needed)
{
    const queue_t *queue = self->queue;
    struct forward_link *forward_link = &self->forward_link;
    if (queue->engine->now_ms < forward_link->next_offer_ms) {
        forward_link_wake_at(self, forward_link->next_offer_ms);
        return;
    }
    bool is_only_asking = needed == 0 && forward_link->sent_bytes == forward_link->offered_bytes;
    buffer_t *out = host_call(partner, HOST_OFFER, 5, got_answer,
                              ARGS(offer_args_t, queue->number, forward_link->serial, forward_link->sent_bytes,
                                   is_only_asking, queue->is_paused));
    pack_str(out, forward_link_name(queue));
    pack_uint(out, queue->number);
    pack_uint(out, queue->cluster->target);
    pack_uint(out, needed);
    pack_bool(out, queue->is_paused);
    forward_link->offered_bytes = forward_link->sent_bytes;
    forward_link->offers++;
}

static uint64_t credit_left(const forwarder_t *self)
{
    const queue_t *queue = self->queue;
    const struct forward_link *forward_link = &self->forward_link;
    /* If the queue has a max_size, the partner reserves credit only briefly. */
    bool has_lapsed = queue->policy.max_size > 0 && queue->engine->now_ms > forward_link->credit_ms + CREDIT_LIFE_MS;
    if (!forward_link->has_offer_reply || queue->cluster->target == 0 || has_lapsed)
        return 0;
    return less_or_zero(forward_link->credit_end, forward_link->sent_bytes);
}

queue_scan_result_t forward_link_find_next(forwarder_t *self, page_slice_t *found, bool *is_held_p)
{
    static const queue_scan_t rules = {.on_busy = BUSY_FIND, .most = BATCH_MAX_COUNT};
    queue_t *queue = self->queue;
    queue_scan_result_t result;
    while ((result = queue_scan_next(queue, &self->unscanned, &rules, found)) == QUEUE_SCAN_FOUND) {
        uint64_t position = page_slice_position(*found);
        unsigned level = position_level(position);
        range_t exported = unacked_exports_next(queue, position);
        uint64_t passed = MAX(self->forward_link.sent_end[level], exported.from == position ? exported.to : 0);
        if (passed > position) {
            ranges_remove(&self->unscanned, position, passed);
            continue;
        }
        uint64_t suspect = queue->levels[level].suspect;
        found->count =
            (uint32_t)MIN(found->count, MIN(exported.from, position < suspect ? suspect : UINT64_MAX) - position);
        *is_held_p = ranges_contain(&queue->busy, position);
        /* Wait for a redelivery delay to end, so that later messages of the same message group do not overtake it. */
        return *is_held_p && queue->delivery->redelivery_count > 0 ? QUEUE_SCAN_WAITS : QUEUE_SCAN_FOUND;
    }
    return result;
}

/*
 * Store that sending has begun before the first send. If this host restarts and the partner is then retired, any
 * message may have reached the partner.
 */
static bool may_send(forwarder_t *self)
{
    queue_t *queue = self->queue;
    if (queue->cluster->is_sending)
        return true;
    queue->cluster->has_sent = queue->cluster->is_sending = true;
    queue_save(queue);
    queue_wake_when_synced(queue);
    self->target_write_batch = write_batch_pending(queue->engine);
    return false;
}

static void send_slice(forwarder_t *self, host_t *partner, page_slice_t slice, bool is_held)
{
    queue_t *queue = self->queue;
    unacked_location_t location = is_held ? unacked_location_of(queue, &slice) : (unacked_location_t){0};
    batch_t batch = page_slice_batch(slice);
    delivery_range_t range = delivery_range_of(queue, slice);
    host_tell_clock(partner);
    buffer_t *out = host_send(partner, HOST_FORWARD, 5 + is_held);
    pack_uint(out, queue->number);
    pack_uint(out, queue->cluster->target);
    pack_uint(out, range.position);
    pack_uint(out, range.delivery_count - 1U);
    batch_pack(out, &batch);
    queue_scan_pass(&self->unscanned, slice);
    if (is_held) {
        unacked_location_pack(out, &location);
        ranges_add(&self->forward_link.held_in_flight, range.position, delivery_range_end(&range));
    } else {
        delivery_range_hold(queue->engine, &range);
        delivery_ranges_push(queue->engine, &self->forward_link.in_flight, range);
    }
    self->forward_link.sent_end[position_level(range.position)] = delivery_range_end(&range);
    self->forward_link.sent_bytes += batch.messages.size;
}

/* Returns the size of the next message if it exceeds the credit, or else 0. */
static uint64_t send_messages(forwarder_t *self, host_t *partner)
{
    page_slice_t found;
    bool is_held;
    while (!partner->client->is_congested && forward_link_find_next(self, &found, &is_held) == QUEUE_SCAN_FOUND) {
        uint64_t credit = credit_left(self);
        while (found.count > 1 && page_slice_batch(found).messages.size > credit)
            found.count /= 2;
        if (page_slice_batch(found).messages.size > credit)
            return page_slice_batch(found).messages.size;
        if (!may_send(self))
            break;
        send_slice(self, partner, found, is_held);
    }
    return 0;
}

void forward_link_work(forwarder_t *self, host_t *partner, bool wants_offer_reply)
{
    const struct forward_link *forward_link = &self->forward_link;
    if (!partner->client || !engine_is_synced(self->queue->engine, self->target_write_batch))
        return;
    bool is_open = forward_link->has_offer_reply && forward_link->offer_reply.answer == OFFER_OPEN;
    if (is_open && self->queue->cluster->target != 0)
        group_handover_send_groups(self->queue, partner);
    uint64_t needed = send_messages(self, partner);
    bool has_news = forward_link->sent_bytes != forward_link->offered_bytes;
    bool has_question = wants_offer_reply || self->queue->is_paused || needed > 0 ||
                        forward_link->in_flight.count > 0 || !ranges_are_empty(&forward_link->held_in_flight) ||
                        !list_is_empty(&self->queue->delivery->group_owners);
    if (has_news ? forward_link->offers < OFFERS_MOST : forward_link->offers == 0 && has_question)
        make_offer(self, partner, needed);
}
