#include "queue/forward.h"

#include "queue/backlog.h"
#include "queue/consumer.h"
#include "queue/job.h"
#include "queue/journal.h"
#include "queue/rest.h"
#include "queue/room.h"

enum { OFFERS_MOST = 3, RETRY_MS = 5, RETRY_MOST_MS = 500, CREDIT_LIFE_MS = 100, IDLE_TEMPORARY_MS = 10 * 1000 };

typedef struct forwarder {
    queue_t *queue;
    ranges_t places;    /* yet to be sent */
    ranges_t confirmed; /* the partner has these, though they are not in flight */
    uint64_t handover_end[PRIORITY_COUNT];
    alarm_t alarm;
    uint64_t partner_batch;

    /* These last for one link to one partner. */
    uint64_t stream;
    spans_t in_flight;
    uint64_t marks[PRIORITY_COUNT];
    offer_answer_t answer;
    bool has_answer;
    uint32_t offers;
    uint64_t sent_bytes;
    uint64_t offered_bytes; /* `sent_bytes` at the last offer */
    uint64_t credit_end;
    int64_t credit_ms;
    int64_t retry_ms;
    int64_t next_offer_ms;
} forwarder_t;

static slice_t target_name(const queue_t *queue)
{
    return slice_of(queue->successor ? queue->successor : queue->name);
}

static host_t *partner_of(const queue_t *queue)
{
    return uid_is_none(queue->partner) ? NULL : host_open(queue->engine, queue->partner);
}

static void restart_stream(forwarder_t *self)
{
    engine_t *engine = self->queue->engine;
    while (self->in_flight.count > 0) {
        span_t span = spans_pop(engine, &self->in_flight, UINT64_MAX);
        span_give_back(engine, &span);
    }
    self->stream = engine_serial(engine);
    memset(self->marks, 0, sizeof self->marks);
    self->has_answer = false;
    self->offers = 0;
    self->sent_bytes = self->offered_bytes = self->credit_end = 0;
    self->retry_ms = self->next_offer_ms = 0;
    queue_wake(self->queue);
}

void forwarder_destroy(queue_t *queue)
{
    forwarder_t *self = queue->forwarder;
    if (!self)
        return;
    alarm_cancel(&queue->engine->alarms, &self->alarm);
    ranges_free(&self->places);
    ranges_free(&self->confirmed);
    spans_free(queue->engine, &self->in_flight);
    free(self);
    queue->forwarder = NULL;
}

void forwarder_offer(queue_t *queue, uint64_t from, uint64_t to)
{
    if (queue->forwarder)
        ranges_add_roughly(&queue->forwarder->places, from, to);
}

void forwarder_note_inflow(queue_t *queue)
{
    for (unsigned i = 0; i < PRIORITY_COUNT && queue->forwarder; i++)
        queue->forwarder->handover_end[i] = queue->lanes[i].end;
}

bool forwarder_has_handed_over(const queue_t *queue)
{
    const forwarder_t *self = queue->forwarder;
    for (unsigned i = 0; i < PRIORITY_COUNT && self && queue->count > 0; i++) {
        uint64_t end = self->handover_end[i];
        if (queue->delayed > 0 || queue->lanes[i].offered < end ||
            ranges_next(&self->places, lane_start(i)).from < end || ranges_next(&queue->busy, lane_start(i)).from < end)
            return false;
    }
    return self != NULL;
}

bool forwarder_is_handing_over(const queue_t *queue)
{
    if (!queue || !queue->forwarder)
        return false;
    const host_t *partner = partner_of(queue);
    const host_t *owner = host_owning(queue->engine, target_name(queue));
    return (partner && partner != owner) || (queue->count > 0 && (queue->role == ROLE_HOLDER || !owner));
}

/* Delayed messages travel with their delay, so they join the lanes now. */
static void start_undelaying(job_t *job)
{
    job_start_with_all(job);
    ranges_remove(&job->places, 0, lane_start(LANE_DELAYED));
}

static bool take_delayed(job_t *job, stretch_t stretch)
{
    run_t run = stretch_run(stretch);
    walk_pass(&job->places, stretch);
    backlog_append(job->queue, must_have(page_new(&run, stretch_mark(stretch))), false);
    backlog_remove_stretch(job->queue, stretch);
    forwarder_note_inflow(job->queue);
    return true;
}

static void finish_undelaying(job_t *job, bool is_abandoned)
{
    (void)job;
    (void)is_abandoned;
}

void forwarder_review(queue_t *queue)
{
    static const job_kind_t undelay = {start_undelaying, take_delayed, finish_undelaying, BUSY_SKIP, true};
    bool must_forward = queue->role == ROLE_OUTBOX || queue->successor || !uid_is_none(queue->partner) ||
                        host_owning(queue->engine, target_name(queue));
    if (queue->role == ROLE_BORROWED || !must_forward || queue->forwarder) {
        if (queue->forwarder)
            queue->forwarder->next_offer_ms = 0;
        queue_wake(queue);
        return;
    }
    forwarder_t *self = queue->forwarder = NEW(forwarder_t);
    self->queue = queue;
    restart_stream(self);
    forwarder_note_inflow(queue);
    LIST_EACH (consumer_t, consumer, &queue->consumers, queue_link)
        consumer_rebind(consumer, queue->engine->now_ms);
    rests_end(queue);
    backlog_add_offered(queue, &self->places, false);
    if (queue->delayed > 0)
        job_new(queue, &undelay, (asker_t){0});
}

void forwarders_note_link(host_t *host)
{
    LIST_EACH (queue_t, queue, &host->engine->queues, link) {
        if (queue->forwarder && uid_equals(queue->partner, host->id))
            restart_stream(queue->forwarder);
        else if (queue->forwarder)
            queue_wake(queue);
    }
}

static void wake(alarm_t *alarm)
{
    queue_wake(CONTAINER_OF(alarm, forwarder_t, alarm)->queue);
}

static void take_marks(forwarder_t *self, scan_t *results)
{
    engine_t *engine = self->queue->engine;
    if (scan_array(results) != PRIORITY_COUNT)
        scan_fail(results);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++) {
        uint64_t mark = scan_uint(results);
        mark = MIN(mark, self->queue->lanes[i].offered);
        if (!self->has_answer)
            ranges_add(&self->confirmed, lane_start(i), mark);
        self->marks[i] = mark;
    }
    while (self->in_flight.count > 0) {
        uint64_t position = spans_at(&self->in_flight, 0)->position;
        uint64_t count = less_or_zero(self->marks[position_lane(position)], position);
        if (count == 0)
            return;
        span_t span = spans_pop(engine, &self->in_flight, count);
        span_settle(engine, &span);
    }
}

static void got_answer(host_t *host, slice_t context, zjms_err_t err, scan_t *results)
{
    scan_t scan = scan_of(context);
    queue_t *queue = queue_find(host->engine, scan_uint(&scan));
    forwarder_t *self = queue ? queue->forwarder : NULL;
    if (!self || self->stream != scan_uint(&scan))
        return;
    uint64_t offered_bytes = scan_uint(&scan);
    bool was_only_asking = scan_bool(&scan);
    offer_answer_t answer = (offer_answer_t)scan_uint_up_to(results, OFFER_GONE);
    uint64_t credit = scan_uint_up_to(results, INT64_MAX);
    if (err == ZJMS_OK)
        take_marks(self, results);
    self->offers--;
    self->has_answer = self->has_answer || (err == ZJMS_OK && !results->failed);
    /* A release holds only if nothing was sent after the offer that it answers. */
    self->answer = answer == OFFER_RELEASED && offered_bytes != self->sent_bytes ? OFFER_MOVING : answer;
    self->credit_end = offered_bytes + credit;
    self->credit_ms = host->engine->now_ms;
    /* A former owner whose directory lags gives credit where a release is wanted, and must not be asked flat out. */
    self->retry_ms = credit > 0 && !was_only_asking ? 0 : MIN(2 * self->retry_ms + RETRY_MS, RETRY_MOST_MS);
    self->next_offer_ms = host->engine->now_ms + self->retry_ms;
    queue_wake(queue);
}

static void make_offer(forwarder_t *self, host_t *partner, uint64_t needed)
{
    engine_t *engine = self->queue->engine;
    if (engine->now_ms < self->next_offer_ms) {
        alarm_set(&engine->alarms, &self->alarm, self->next_offer_ms, wake);
        return;
    }
    buffer_t *context;
    buffer_t *out = host_call(partner, HOST_OFFER, 3, got_answer, &context);
    pack_str(out, target_name(self->queue));
    pack_uint(out, self->queue->number);
    pack_uint(out, needed);
    pack_uint(context, self->queue->number);
    pack_uint(context, self->stream);
    pack_uint(context, self->sent_bytes);
    pack_bool(context, needed == 0 && self->sent_bytes == self->offered_bytes);
    self->offered_bytes = self->sent_bytes;
    self->offers++;
}

/* Returns how many bytes the next message needs beyond the credit, or 0. */
static uint64_t send_messages(forwarder_t *self, host_t *partner)
{
    queue_t *queue = self->queue;
    stretch_t found;
    while (!partner->client->is_congested &&
           walk_next(queue, &self->places, &(walk_t){.on_busy = BUSY_WAIT, .most = RUN_MAX_COUNT}, &found) ==
               WALK_FOUND) {
        uint64_t credit = self->has_answer ? less_or_zero(self->credit_end, self->sent_bytes) : 0;
        /* Where room is short, the partner sets credit aside only briefly. */
        if (queue->policy.max_size > 0 && queue->engine->now_ms > self->credit_ms + CREDIT_LIFE_MS)
            credit = 0;
        while (found.count > 1 && stretch_run(found).items.size > credit)
            found.count /= 2;
        run_t run = stretch_run(found);
        if (run.items.size > credit)
            return run.items.size;
        span_t span = span_of(queue, found);
        host_tell_clock(partner);
        buffer_t *out = host_send(partner, HOST_FORWARD, 5);
        pack_str(out, target_name(queue));
        pack_uint(out, queue->number);
        pack_uint(out, span.position);
        pack_uint(out, span.delivery_count - 1U);
        run_pack(out, &run);
        walk_pass(&self->places, found);
        span_hold(queue->engine, &span);
        spans_push(queue->engine, &self->in_flight, span);
        self->sent_bytes += run.items.size;
    }
    return 0;
}

/* Move all that waits in `places` to `target`, or with none discard it. Returns whether that is done. */
static bool pour(queue_t *queue, ranges_t *places, queue_t *target)
{
    stretch_t found;
    walk_result_t result;
    while ((result = walk_next(queue, places, &(walk_t){.most = RUN_MAX_COUNT}, &found)) == WALK_FOUND) {
        if (room_is_backed_up(queue->engine)) {
            queue_wake_when_synced(queue);
            return false;
        }
        run_t run = stretch_run(found);
        if (target) {
            target->counters.enqueued += found.count;
            backlog_append(target, must_have(page_new(&run, stretch_mark(found))), false);
        }
        walk_pass(places, found);
        backlog_remove_stretch(queue, found);
    }
    return result == WALK_ENDED;
}

static void tell_forget(engine_t *engine, slice_t data)
{
    scan_t scan = scan_of(data);
    host_t *partner = host_open(engine, scan_uid(&scan));
    if (partner->client)
        pack_uint(host_send(partner, HOST_FORGET, 1), scan_uint(&scan));
}

/* The partner's marks can go once the store has lost every message below them. */
static void leave_partner(queue_t *queue)
{
    if (uid_is_none(queue->partner))
        return;
    buffer_t *data = journal_after_batch(queue->engine, tell_forget);
    pack_uid(data, queue->partner);
    pack_uint(data, queue->number);
    queue->partner = (uid128_t){0};
    queue_save(queue);
}

static void give_up(queue_t *queue)
{
    leave_partner(queue);
    queue_delete(queue);
}

/* No other host owns it. */
static void come_home(queue_t *queue)
{
    engine_t *engine = queue->engine;
    slice_t name = target_name(queue);
    if (queue->role == ROLE_HOLDER && !queue->successor) {
        forwarder_destroy(queue);
        if (!host_is_named_owner(engine, queue->name))
            queue_announce(queue, true);
        consumers_bind_soon(engine);
        return;
    }
    queue_t *holder = queue_named(engine, name);
    if (!holder && queue->count > 0 && name_is_queue(name) && !name_is_temporary(name)) {
        holder = queue_new(engine, name, ROLE_HOLDER);
        queue_announce(holder, true);
    }
    if (!holder || (pour(queue, &queue->forwarder->places, holder) && queue->unoffered == 0 && queue->held == 0))
        queue_delete(queue);
}

/* A holder that has passed everything on is only this host's way to the owner. */
static void become_outbox(queue_t *queue)
{
    if (zhashx_lookup(queue->engine->outboxes_by_name, queue->name))
        give_up(queue);
    else
        queue_set_role(queue, ROLE_OUTBOX);
}

static void rest_when_empty(forwarder_t *self)
{
    queue_t *queue = self->queue;
    engine_t *engine = queue->engine;
    if (queue->role == ROLE_HOLDER && !queue->successor)
        become_outbox(queue);
    else if (queue->role == ROLE_OUTBOX && !host_owning(engine, target_name(queue)))
        give_up(queue);
    else if (name_is_temporary(target_name(queue)) && engine->now_ms >= self->credit_ms + IDLE_TEMPORARY_MS &&
             queue->uncommitted_bytes == 0)
        give_up(queue);
    else if (name_is_temporary(target_name(queue)))
        alarm_set(&engine->alarms, &self->alarm, engine->now_ms + IDLE_TEMPORARY_MS, wake);
}

static void forward_to(forwarder_t *self, host_t *partner)
{
    if (self->queue->count == 0 && self->offers == 0) {
        rest_when_empty(self);
        return;
    }
    if (!partner->client || !engine_is_synced(self->queue->engine, self->partner_batch))
        return;
    uint64_t needed = send_messages(self, partner);
    bool has_news = self->sent_bytes != self->offered_bytes;
    if (has_news ? self->offers < OFFERS_MOST : self->offers == 0 && (needed > 0 || self->in_flight.count > 0))
        make_offer(self, partner, needed);
}

void forwarder_work(queue_t *queue)
{
    forwarder_t *self = queue->forwarder;
    engine_t *engine = queue->engine;
    if (!pour(queue, &self->confirmed, NULL))
        return;
    if (self->has_answer && self->answer == OFFER_GONE) {
        give_up(queue);
        return;
    }
    host_t *partner = partner_of(queue);
    host_t *owner = host_owning(engine, target_name(queue));
    /* A deleted subscription's host may have merged it into another, so only that host can say it is gone. */
    if (!owner && partner && !partner->is_retired && !name_is_queue(target_name(queue)))
        owner = partner;
    if (partner && partner != owner) {
        bool is_released = self->has_answer && self->answer == OFFER_RELEASED && self->offers == 0;
        if (!is_released && !partner->is_retired) {
            if (partner->client && self->offers == 0)
                make_offer(self, partner, 0);
            return;
        }
        leave_partner(queue);
        restart_stream(self);
        partner = NULL;
    }
    if (!owner) {
        come_home(queue);
        return;
    }
    /* An empty queue takes no partner, so that it never has to wait for one's release. */
    if (!partner && queue->count > 0) {
        queue->partner = owner->id;
        queue_save(queue);
        queue_wake_when_synced(queue);
        self->partner_batch = journal_horizon(engine);
    }
    forward_to(self, owner);
}

void forwarder_explain(queue_t *queue, buffer_t *out)
{
    const forwarder_t *self = queue->forwarder;
    const host_t *partner = partner_of(queue);
    const host_t *owner = host_owning(queue->engine, target_name(queue));
    const host_t *awaited = partner ? partner : owner;
    if (partner && partner != owner)
        buffer_printf(out, "waits for the former owner, host %s, to pass on earlier messages", partner->label);
    else
        buffer_printf(out, "waits to be forwarded to the owner, host %s", host_label(queue->engine, owner));
    if (awaited && !awaited->client)
        buffer_printf(out, ", which is cut off");
    else if (self->has_answer && self->answer == OFFER_OPEN && self->retry_ms > 0)
        buffer_printf(out, ", where the queue or the disk is full");
}
