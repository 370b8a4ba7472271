#include "queue/stream.h"

#include "queue/walk.h"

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
    self->stream = (struct stream){.serial = engine_serial(engine), .credit_ms = engine->now_ms};
    queue_wake(self->queue);
}

bool stream_was_told(const forwarder_t *self, offer_answer_t answer)
{
    return self->stream.has_verdict && self->stream.verdict.answer == answer && self->stream.offers == 0;
}

static void wake(alarm_t *alarm)
{
    queue_wake(CONTAINER_OF(alarm, forwarder_t, alarm)->queue);
}

void stream_wake_at(forwarder_t *self, int64_t at_ms)
{
    alarm_set(&self->queue->engine->alarms, &self->alarm, at_ms, wake);
}

static void take_marks(forwarder_t *self, scan_t *results)
{
    engine_t *engine = self->queue->engine;
    spans_t *in_flight = &self->stream.in_flight;
    uint64_t marks[PRIORITY_COUNT];
    scan_fields(results, PRIORITY_COUNT);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++) {
        uint64_t mark = scan_uint(results);
        marks[i] = MIN(mark, self->queue->lanes[i].offered);
        if (!self->stream.has_verdict)
            ranges_add(&self->confirmed, lane_start(i), marks[i]);
    }
    while (in_flight->count > 0) {
        uint64_t position = spans_at(in_flight, 0)->position;
        uint64_t count = less_or_zero(marks[position_lane(position)], position);
        if (count == 0)
            return;
        span_t span = spans_pop(engine, in_flight, count);
        span_settle(engine, &span);
    }
}

/* After an error the results are empty, which reads as no verdict and no credit. */
static void got_answer(host_t *host, slice_t context, zjms_err_t err, scan_t *results)
{
    scan_t scan = scan_of(context);
    queue_t *queue = queue_find(host->engine, scan_uint(&scan));
    struct stream *stream = queue && queue->forwarder ? &queue->forwarder->stream : NULL;
    if (!stream || stream->serial != scan_uint(&scan))
        return;
    uint64_t offered_bytes = scan_uint(&scan);
    bool was_only_asking = scan_bool(&scan);
    verdict_t verdict = {.answer = (offer_answer_t)scan_uint_up_to(results, OFFER_GONE)};
    verdict.host = scan_uid(results);
    verdict.queue = scan_uint(results);
    uint64_t credit = scan_uint_up_to(results, INT64_MAX);
    take_marks(queue->forwarder, results);
    /* A release holds only if nothing was sent after the offer that it answers. */
    if (verdict.answer == OFFER_RELEASED && offered_bytes != stream->sent_bytes)
        verdict.answer = OFFER_MOVING;
    if (err == ZJMS_OK && !results->failed) {
        stream->verdict = verdict;
        stream->has_verdict = true;
    }
    stream->offers--;
    stream->credit_end = offered_bytes + credit;
    stream->credit_ms = host->engine->now_ms;
    /* A former owner whose directory lags gives credit where a release is wanted, and must not be asked flat out. */
    stream->retry_ms = credit > 0 && !was_only_asking ? 0 : MIN(2 * stream->retry_ms + RETRY_MS, RETRY_MOST_MS);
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
    buffer_t *context;
    buffer_t *out = host_call(partner, HOST_OFFER, 4, got_answer, &context);
    pack_str(out, stream_name(queue));
    pack_uint(out, queue->number);
    pack_uint(out, queue->target);
    pack_uint(out, needed);
    pack_uint(context, queue->number);
    pack_uint(context, stream->serial);
    pack_uint(context, stream->sent_bytes);
    pack_bool(context, needed == 0 && stream->sent_bytes == stream->offered_bytes);
    stream->offered_bytes = stream->sent_bytes;
    stream->offers++;
}

static uint64_t credit_left(const forwarder_t *self)
{
    const queue_t *queue = self->queue;
    const struct stream *stream = &self->stream;
    /* Where room is short, the partner sets credit aside only briefly. */
    bool has_lapsed = queue->policy.max_size > 0 && queue->engine->now_ms > stream->credit_ms + CREDIT_LIFE_MS;
    if (!stream->has_verdict || queue->target == 0 || has_lapsed)
        return 0;
    return less_or_zero(stream->credit_end, stream->sent_bytes);
}

/* Returns how many bytes the next message needs beyond the credit, or 0. */
static uint64_t send_messages(forwarder_t *self, host_t *partner)
{
    static const walk_t walk = {.on_busy = BUSY_WAIT, .most = RUN_MAX_COUNT};
    queue_t *queue = self->queue;
    stretch_t found;
    while (!partner->client->is_congested && walk_next(queue, &self->places, &walk, &found) == WALK_FOUND) {
        uint64_t credit = credit_left(self);
        while (found.count > 1 && stretch_run(found).items.size > credit)
            found.count /= 2;
        run_t run = stretch_run(found);
        if (run.items.size > credit)
            return run.items.size;
        span_t span = span_of(queue, found);
        host_tell_clock(partner);
        buffer_t *out = host_send(partner, HOST_FORWARD, 5);
        pack_uint(out, queue->number);
        pack_uint(out, queue->target);
        pack_uint(out, span.position);
        pack_uint(out, span.delivery_count - 1U);
        run_pack(out, &run);
        walk_pass(&self->places, found);
        span_hold(queue->engine, &span);
        spans_push(queue->engine, &self->stream.in_flight, span);
        self->stream.sent_bytes += run.items.size;
    }
    return 0;
}

void stream_work(forwarder_t *self, host_t *partner, bool wants_verdict)
{
    const struct stream *stream = &self->stream;
    if (!partner->client || !engine_is_synced(self->queue->engine, self->target_batch))
        return;
    uint64_t needed = send_messages(self, partner);
    bool has_news = stream->sent_bytes != stream->offered_bytes;
    bool has_question = wants_verdict || needed > 0 || stream->in_flight.count > 0;
    if (has_news ? stream->offers < OFFERS_MOST : stream->offers == 0 && has_question)
        make_offer(self, partner, needed);
}
