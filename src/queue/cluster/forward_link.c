#include "queue/cluster/forward_link.h"

#include "queue/cluster/group_handover.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_export.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/state.h"

enum { OFFERS_MOST = 3, RETRY_MS = 5, RETRY_MOST_MS = 500, CREDIT_LIFE_MS = 100 };

void stream_restart(forwarder_t *self)
{
    engine_t *engine = self->queue->engine;
    spans_t *in_flight = &self->stream.in_flight;
    while (in_flight->count > 0) {
        span_t span = spans_pop(engine, in_flight, UINT64_MAX);
        span_give_back(engine, &span);
    }
    spans_free(engine, in_flight);
    ranges_add_all(&self->places, &self->stream.held_in_flight);
    ranges_free(&self->stream.held_in_flight);
    for (unsigned i = 0; i < PRIORITY_COUNT && self->queue->cluster->is_sending; i++)
        self->queue->cluster->in_doubt[i] = MAX(self->queue->cluster->in_doubt[i], self->stream.sent_end[i]);
    if (self->queue->cluster->is_sending)
        queue_save(self->queue);
    self->queue->cluster->is_sending = false;
    self->stream = (struct stream){.serial = engine_serial(engine), .credit_ms = engine->now_ms};
    queue_wake(self->queue);
}

bool stream_was_told(const forwarder_t *self, offer_answer_t answer)
{
    return self->stream.has_verdict && self->stream.verdict.answer == answer && self->stream.offers == 0;
}

bool stream_lacks_credit(const forwarder_t *self)
{
    return self->stream.has_verdict && self->stream.verdict.answer == OFFER_OPEN && self->stream.retry_ms > 0;
}

static void wake(alarm_t *alarm)
{
    queue_wake(CONTAINER_OF(alarm, forwarder_t, alarm)->queue);
}

void stream_wake_at(forwarder_t *self, int64_t at_ms)
{
    alarm_set(&self->queue->engine->alarms, &self->alarm, at_ms, wake);
}

/* The partner has all below the mark from earlier links. What is still busy here it had as held, even if it lost that.
 */
static void take_first_mark(forwarder_t *self, unsigned level, uint64_t mark)
{
    queue_t *queue = self->queue;
    for (range_t part = {0, level_start(level)}; part.to < mark;) {
        part.from = part.to;
        range_t transferred = transfers_next(queue, part.from);
        range_t busy = ranges_next(&queue->busy, part.from);
        if (transferred.from == part.from) {
            part.to = transferred.to;
            continue;
        }
        part.to = MIN(MIN(mark, transferred.from), busy.from == part.from ? busy.to : busy.from);
        if (busy.from == part.from)
            transfers_add(queue, queue->cluster->partner, part);
        else
            ranges_add(&self->confirmed, part.from, part.to);
    }
    self->stream.sent_end[level] = mark;
}

static void confirm_held(forwarder_t *self, unsigned level, uint64_t mark)
{
    ranges_t *held = &self->stream.held_in_flight;
    for (range_t next; (next = ranges_next(held, level_start(level))).from < mark;) {
        next.to = MIN(next.to, mark);
        ranges_remove(held, next.from, next.to);
        transfers_add(self->queue, self->queue->cluster->partner, next);
    }
}

static void take_marks(forwarder_t *self, scan_t *results)
{
    engine_t *engine = self->queue->engine;
    spans_t *in_flight = &self->stream.in_flight;
    uint64_t marks[PRIORITY_COUNT];
    scan_fields(results, PRIORITY_COUNT);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++) {
        uint64_t mark = scan_uint(results);
        marks[i] = MIN(mark, self->queue->levels[i].offered);
        if (!self->stream.has_verdict)
            take_first_mark(self, i, marks[i]);
        confirm_held(self, i, marks[i]);
    }
    while (in_flight->count > 0) {
        uint64_t position = spans_at(in_flight, 0)->position;
        uint64_t count = less_or_zero(marks[position_level(position)], position);
        if (count == 0)
            return;
        span_t span = spans_pop(engine, in_flight, count);
        span_settle(engine, &span);
    }
}

typedef struct {
uint64_t queue;
uint64_t serial;
uint64_t offered_bytes;
bool was_only_asking;
} offer_args_t;

/* After an error the results are empty, which reads as no verdict and no credit. */
static void got_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    offer_args_t offer = ARGS_AS(offer_args_t, args);
queue_t *queue = queue_find(host->engine, offer.queue);
    struct stream *stream = queue && queue->cluster->forwarder ? &queue->cluster->forwarder->stream : NULL;
    if (!stream || stream->serial != offer.serial)
        return;
    verdict_t verdict = {.answer = (offer_answer_t)scan_uint_up_to(results, OFFER_GONE)};
    verdict.host = scan_uid(results);
    verdict.queue = scan_uint(results);
    uint64_t credit = scan_uint_up_to(results, INT64_MAX);
    take_marks(queue->cluster->forwarder, results);
    /* A release holds only if nothing was sent after the offer that it answers. */
    if (verdict.answer == OFFER_RELEASED && offer.offered_bytes != stream->sent_bytes)
        verdict.answer = OFFER_MOVING;
    if (err == ZJMS_OK && !results->failed) {
        stream->verdict = verdict;
        stream->has_verdict = true;
    }
    stream->offers--;
    stream->credit_end = offer.offered_bytes + credit;
    stream->credit_ms = host->engine->now_ms;
    /* A former owner whose directory lags gives credit where a release is wanted, and must not be asked flat out. */
    stream->retry_ms = credit > 0 && !offer.was_only_asking ? 0 : MIN(2 * stream->retry_ms + RETRY_MS, RETRY_MOST_MS);
    stream->next_offer_ms = host->engine->now_ms + stream->retry_ms;
    queue_wake(queue);
}

static void make_offer(forwarder_t *self, host_t *partner, uint64_t needed)
{
    const queue_t *queue = self->queue;
    struct stream *stream = &self->stream;
    if (queue->engine->now_ms < stream->next_offer_ms) {
        stream_wake_at(self, stream->next_offer_ms);
        return;
    }
    bool is_only_asking = needed == 0 && stream->sent_bytes == stream->offered_bytes;
    buffer_t *out = host_call(partner, HOST_OFFER, 4, got_answer, ARGS(offer_args_t, queue->number, stream->serial, stream->sent_bytes, is_only_asking));
    pack_str(out, stream_name(queue));
    pack_uint(out, queue->number);
    pack_uint(out, queue->cluster->target);
    pack_uint(out, needed);
    stream->offered_bytes = stream->sent_bytes;
    stream->offers++;
}

static uint64_t credit_left(const forwarder_t *self)
{
    const queue_t *queue = self->queue;
    const struct stream *stream = &self->stream;
    /* Where room is short, the partner sets credit aside only briefly. */
    bool has_lapsed = queue->policy.max_size > 0 && queue->engine->now_ms > stream->credit_ms + CREDIT_LIFE_MS;
    if (!stream->has_verdict || queue->cluster->target == 0 || has_lapsed)
        return 0;
    return less_or_zero(stream->credit_end, stream->sent_bytes);
}

walk_result_t stream_find_next(forwarder_t *self, stretch_t *found, bool *is_held_p)
{
    static const walk_t walk = {.on_busy = BUSY_FIND, .most = BATCH_MAX_COUNT};
    queue_t *queue = self->queue;
    walk_result_t result;
    while ((result = walk_next(queue, &self->places, &walk, found)) == WALK_FOUND) {
        uint64_t position = stretch_position(*found);
        unsigned level = position_level(position);
        range_t transferred = transfers_next(queue, position);
        uint64_t passed = MAX(self->stream.sent_end[level], transferred.from == position ? transferred.to : 0);
        if (passed > position) {
            ranges_remove(&self->places, position, passed);
            continue;
        }
        uint64_t suspect = queue->levels[level].suspect;
        found->count =
            (uint32_t)MIN(found->count, MIN(transferred.from, position < suspect ? suspect : UINT64_MAX) - position);
        *is_held_p = ranges_contain(&queue->busy, position);
        /* A redelivery delay ends by itself, and the later messages of its group must not get ahead. */
        return *is_held_p && queue->delivery->rest_count > 0 ? WALK_WAITS : WALK_FOUND;
    }
    return result;
}

/* Should the partner be retired after a restart here, the store must know that any message may have gone to it. */
static bool may_send(forwarder_t *self)
{
    queue_t *queue = self->queue;
    if (queue->cluster->is_sending)
        return true;
    queue->cluster->is_sending = true;
    queue_save(queue);
    queue_wake_when_synced(queue);
    self->target_writer = journal_horizon(queue->engine);
    return false;
}

static void send_stretch(forwarder_t *self, host_t *partner, stretch_t stretch, bool is_held)
{
    queue_t *queue = self->queue;
    custody_t custody = is_held ? custody_of(queue, &stretch) : (custody_t){0};
    batch_t batch = stretch_batch(stretch);
    span_t span = span_of(queue, stretch);
    host_tell_clock(partner);
    buffer_t *out = host_send(partner, HOST_FORWARD, 5 + is_held);
    pack_uint(out, queue->number);
    pack_uint(out, queue->cluster->target);
    pack_uint(out, span.position);
    pack_uint(out, span.delivery_count - 1U);
    batch_pack(out, &batch);
    walk_pass(&self->places, stretch);
    if (is_held) {
        custody_pack(out, &custody);
        ranges_add(&self->stream.held_in_flight, span.position, span_end(&span));
    } else {
        span_hold(queue->engine, &span);
        spans_push(queue->engine, &self->stream.in_flight, span);
    }
    self->stream.sent_end[position_level(span.position)] = span_end(&span);
    self->stream.sent_bytes += batch.messages.size;
}

/* Returns how many bytes the next message needs beyond the credit, or 0. */
static uint64_t send_messages(forwarder_t *self, host_t *partner)
{
    stretch_t found;
    bool is_held;
    while (!partner->client->is_congested && stream_find_next(self, &found, &is_held) == WALK_FOUND) {
        uint64_t credit = credit_left(self);
        while (found.count > 1 && stretch_batch(found).messages.size > credit)
            found.count /= 2;
        if (stretch_batch(found).messages.size > credit)
            return stretch_batch(found).messages.size;
        if (!may_send(self))
            break;
        send_stretch(self, partner, found, is_held);
    }
    return 0;
}

void stream_work(forwarder_t *self, host_t *partner, bool wants_verdict)
{
    const struct stream *stream = &self->stream;
    if (!partner->client || !engine_is_synced(self->queue->engine, self->target_writer))
        return;
    bool is_open = stream->has_verdict && stream->verdict.answer == OFFER_OPEN;
    if (is_open && self->queue->cluster->target != 0)
        succession_send_groups(self->queue, partner);
    uint64_t needed = send_messages(self, partner);
    bool has_news = stream->sent_bytes != stream->offered_bytes;
    bool has_question = wants_verdict || needed > 0 || stream->in_flight.count > 0 ||
                        !ranges_are_empty(&stream->held_in_flight) || !list_is_empty(&self->queue->delivery->group_owners);
    if (has_news ? stream->offers < OFFERS_MOST : stream->offers == 0 && has_question)
        make_offer(self, partner, needed);
}
