#include "queue/cluster/remote_ack.h"

#include "queue/backlog/failure_note.h"
#include "queue/cluster/state.h"
#include "queue/core/write_batch.h"

/* A proxy queue that is clear and unused for this long is deleted, since the owner's queue may be long gone. */
enum { IDLE_MS = 60 * 1000 };

typedef struct remote_ack {
    queue_t *queue;
    host_t *owner_host;
    list_t link;
    uint64_t number; /* This is the owner's number for the queue. */
    ranges_t settled;
    deque_t returned; /* The owner has not confirmed the return of these ranges. */
    deque_t seen;     /* A restart must return these ranges if they are still held. */
    bool is_unsure;   /* A power cut may have lost the outcome of some messages. */
    bool was_used;
    engine_timer_t idle_timer;
} remote_ack_t;

static void drop_if_idle(engine_timer_t *timer)
{
    remote_ack_t *self = CONTAINER_OF(timer, remote_ack_t, idle_timer);
    engine_t *engine = self->queue->engine;
    if (!self->was_used && remote_ack_is_clear(self->queue) && self->owner_host->client) {
        queue_delete(self->queue);
        return;
    }
    self->was_used = false;
    timer_set(&engine->timers, timer, engine->now_ms + IDLE_MS, drop_if_idle);
}

static void remote_ack_new(queue_t *queue, uint64_t number)
{
    remote_ack_t *self = queue->cluster->remote_ack = NEW(remote_ack_t);
    self->queue = queue;
    self->owner_host = host_open(queue->engine, queue->cluster->partner);
    self->number = number;
    list_append(&self->owner_host->cluster.remote_acks, &self->link);
    zhashx_insert(self->owner_host->cluster.remote_acks_by_number, &self->number, self);
    timer_set(&queue->engine->timers, &self->idle_timer, queue->engine->now_ms + IDLE_MS, drop_if_idle);
}

queue_t *remote_ack_open(host_t *owner_host, uint64_t number)
{
    remote_ack_t *known = map_find_number(owner_host->cluster.remote_acks_by_number, number);
    if (known) {
        known->was_used = true;
        return known->queue;
    }
    queue_t *queue = queue_new(owner_host->engine, slice_of("borrowed"), ROLE_PROXY);
    queue->cluster->partner = owner_host->id;
    remote_ack_new(queue, number);
    owner_host->cluster.newest_remote_ack_write_batch = write_batch_expedite(owner_host->engine);
    return queue;
}

void remote_ack_destroy(queue_t *queue)
{
    remote_ack_t *self = queue->cluster->remote_ack;
    if (!self)
        return;
    timer_cancel(&queue->engine->timers, &self->idle_timer);
    list_remove(&self->link);
    zhashx_delete(self->owner_host->cluster.remote_acks_by_number, &self->number);
    ranges_free(&self->settled);
    deque_free(&self->returned);
    deque_free(&self->seen);
    free(self);
    queue->cluster->remote_ack = NULL;
}

void remote_acks_forget(host_t *owner_host)
{
    LIST_EACH (remote_ack_t, remote_ack, &owner_host->cluster.remote_acks, link)
        queue_delete(remote_ack->queue);
}

bool remote_ack_is_clear(const queue_t *queue)
{
    const remote_ack_t *self = queue->cluster->remote_ack;
    return !self || (queue->held == 0 && ranges_are_empty(&self->settled) && self->returned.count == 0);
}

bool remote_ack_covers(const host_t *owner_host, uint64_t number, range_t range)
{
    const remote_ack_t *self = map_find_number(owner_host->cluster.remote_acks_by_number, number);
    while (self && range.from < range.to) {
        range_t busy = ranges_next(&self->queue->busy, range.from);
        range_t next = busy.from == range.from ? busy : ranges_next(&self->settled, range.from);
        if (next.from != range.from)
            break;
        range.from = next.to;
    }
    return range.from >= range.to;
}

static void forget_released(remote_ack_t *self)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->seen.count; i++) {
        delivery_range_t range = *DEQUE_AT(delivery_range_t, &self->seen, i);
        if (ranges_next(&self->queue->busy, range.position).from < delivery_range_end(&range))
            *DEQUE_AT(delivery_range_t, &self->seen, count++) = range;
    }
    DEQUE_ERASE(delivery_range_t, &self->seen, count, self->seen.count - count);
}

/* remote acks = nil | [the owner's number for the queue, settled positions, unsure, returned ranges, seen ranges] */
void remote_ack_pack(buffer_t *out, const queue_t *queue)
{
    if (!queue->cluster->remote_ack) {
        pack_nil(out);
        return;
    }
    pack_array(out, 5);
    pack_uint(out, queue->cluster->remote_ack->number);
    ranges_pack(out, &queue->cluster->remote_ack->settled);
    pack_bool(out, queue->cluster->remote_ack->is_unsure);
    delivery_ranges_pack(out, &queue->cluster->remote_ack->returned);
    forget_released(queue->cluster->remote_ack);
    delivery_ranges_pack(out, &queue->cluster->remote_ack->seen);
}

static void scan_returns(remote_ack_t *self, scan_t *scan)
{
    for (uint32_t count = scan_array(scan); count > 0; count--) {
        delivery_range_t range = delivery_range_scan(scan);
        *DEQUE_INSERT(delivery_range_t, &self->returned, self->returned.count) = range;
    }
}

void remote_ack_restore(queue_t *queue, scan_t *scan)
{
    if (scan_nil(scan)) {
        if (queue->role == ROLE_PROXY)
            scan_fail(scan);
        return;
    }
    uint32_t unknown_fields = scan_fields(scan, 5);
    remote_ack_new(queue, scan_uint(scan));
    ranges_scan(scan, &queue->cluster->remote_ack->settled);
    queue->cluster->remote_ack->is_unsure = scan_bool(scan) || queue->engine->config.delivery_logs_lost;
    scan_returns(queue->cluster->remote_ack, scan);
    scan_returns(queue->cluster->remote_ack, scan);
    scan_skip(scan, unknown_fields);
    if (queue->engine->config.delivery_logs_lost)
        queue_save(queue);
}

typedef struct {
    uint64_t queue;
    range_t range;
} ack_args_t;

static void settlement_confirmed(host_t *owner_host, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
    ack_args_t ack = ARGS_AS(ack_args_t, args);
    queue_t *queue = queue_find(owner_host->engine, ack.queue);
    if (err != ZJMS_OK || !queue)
        return;
    ranges_remove(&queue->cluster->remote_ack->settled, ack.range.from, ack.range.to);
    queue->cluster->remote_ack->is_unsure = false;
    queue_save(queue);
}

static void send_ack(engine_t *engine, slice_t args)
{
    ack_args_t ack = ARGS_AS(ack_args_t, args);
    const queue_t *queue = queue_find(engine, ack.queue);
    if (!queue || !queue->cluster->remote_ack->owner_host->client)
        return;
    buffer_t *out = host_call(queue->cluster->remote_ack->owner_host, HOST_REPAY, 3, settlement_confirmed, args);
    pack_uint(out, queue->cluster->remote_ack->number);
    pack_uint(out, ack.range.from);
    pack_uint(out, ack.range.to);
}

static void send_ack_when_synced(const queue_t *queue, range_t range)
{
    on_sync(queue->engine, send_ack, ARGS(ack_args_t, queue->number, range));
}

void remote_ack_settle(queue_t *queue, const delivery_range_t *range)
{
    ranges_add(&queue->cluster->remote_ack->settled, range->position, delivery_range_end(range));
    queue_save(queue);
    send_ack_when_synced(queue, (range_t){range->position, delivery_range_end(range)});
}

void remote_ack_note_seen(queue_t *queue, const delivery_range_t *range)
{
    deque_t *seen = &queue->cluster->remote_ack->seen;
    *DEQUE_INSERT(delivery_range_t, seen, seen->count) = *range;
    queue_save(queue);
}

/* The owner replies in order, so this reply is for the oldest return. */
static void return_confirmed(host_t *owner_host, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
    queue_t *queue = queue_find(owner_host->engine, ARGS_AS(uint64_t, args));
    if (err != ZJMS_OK || !queue || queue->cluster->remote_ack->returned.count == 0)
        return;
    const delivery_range_t *range = DEQUE_AT(delivery_range_t, &queue->cluster->remote_ack->returned, 0);
    failure_notes_remove(queue, (range_t){range->position, delivery_range_end(range)}, range->delivery_count);
    DEQUE_ERASE(delivery_range_t, &queue->cluster->remote_ack->returned, 0, 1);
    queue_save(queue);
}

static void return_with_note(queue_t *queue, const delivery_range_t *range, int64_t delay_ms,
                             const failure_note_t *note)
{
    remote_ack_t *self = queue->cluster->remote_ack;
    *DEQUE_INSERT(delivery_range_t, &self->returned, self->returned.count) = *range;
    queue_save(queue);
    if (!self->owner_host->client)
        return;
    buffer_t *out =
        host_call(self->owner_host, HOST_RETURN, note ? 7 : 5, return_confirmed, ARGS(uint64_t, queue->number));
    pack_uint(out, self->number);
    pack_uint(out, range->position);
    pack_uint(out, delivery_range_end(range));
    pack_uint(out, range->delivery_count);
    pack_int(out, delay_ms);
    if (note)
        delivery_failure_pack(out, note->failure);
}

/* A message with a note goes alone. */
void remote_ack_return(queue_t *queue, const delivery_range_t *range, int64_t delay_ms)
{
    for (delivery_range_t rest = *range; rest.count > 0;) {
        range_t alike = {rest.position, delivery_range_end(&rest)};
        const failure_note_t *note = failure_note_of_first(queue, &alike, rest.delivery_count);
        delivery_range_t part = delivery_range_split(&rest, (uint32_t)(alike.to - alike.from));
        return_with_note(queue, &part, delay_ms, note);
    }
}

void remote_ack_tell_holding(host_t *owner_host, uint64_t consumer, const delivery_range_t *range)
{
    const queue_t *queue = queue_find(owner_host->engine, range->queue);
    if (!queue || !queue->cluster->remote_ack || queue->cluster->remote_ack->owner_host != owner_host)
        return;
    buffer_t *out = host_send(owner_host, HOST_HOLDING, 4);
    pack_uint(out, consumer);
    pack_uint(out, queue->cluster->remote_ack->number);
    pack_uint(out, range->position);
    pack_uint(out, delivery_range_end(range));
}

void remote_ack_pack_unacked(buffer_t *out, const host_t *owner_host, const delivery_ranges_t *unacked)
{
    uint32_t count = unacked->list.count;
    const queue_t *queue =
        count > 0 ? queue_find(owner_host->engine, delivery_ranges_at(unacked, count - 1)->queue) : NULL;
    const remote_ack_t *self = queue ? queue->cluster->remote_ack : NULL;
    ranges_t positions = {0};
    for (uint32_t i = 0; i < count && self && self->owner_host == owner_host; i++) {
        const delivery_range_t *range = delivery_ranges_at(unacked, i);
        if (range->queue == queue->number)
            ranges_add(&positions, range->position, delivery_range_end(range));
    }
    pack_uint(out, self ? self->number : 0);
    ranges_pack(out, &positions);
    ranges_free(&positions);
}

/*
 * Send the unconfirmed returns again. An old delivery log may also list messages that have since been committed or
 * prepared. Those are in `kept`, and are not returned.
 */
static void repeat_returns(remote_ack_t *self, const ranges_t *kept)
{
    deque_t returned = self->returned;
    self->returned = (deque_t){0};
    for (uint32_t i = 0; i < returned.count; i++) {
        for (delivery_range_t range = *DEQUE_AT(delivery_range_t, &returned, i); range.count > 0;) {
            range_t next = ranges_next(kept, range.position);
            bool is_kept = next.from == range.position;
            delivery_range_t part = delivery_range_split(
                &range, (uint32_t)MIN(range.count, (is_kept ? next.to : next.from) - range.position));
            if (!is_kept)
                remote_ack_return(self->queue, &part, DELAY_OF_QUEUE);
        }
    }
    deque_free(&returned);
    /* A failure log may have brought back notes on messages that are settled. */
    for (uint32_t i = 0; i < ranges_count(&self->settled); i++)
        failure_notes_remove(self->queue, ranges_at(&self->settled, i), MARK_MAX);
}

void remote_acks_reconcile(host_t *owner_host)
{
    buffer_t holdings = {0};
    size_t count = 0;
    bool is_unsure = false;
    LIST_EACH (remote_ack_t, self, &owner_host->cluster.remote_acks, link) {
        ranges_t kept = {0};
        ranges_add_all(&kept, &self->queue->busy);
        ranges_add_all(&kept, &self->settled);
        repeat_returns(self, &kept);
        for (uint32_t i = 0; i < ranges_count(&self->settled); i++)
            send_ack_when_synced(self->queue, ranges_at(&self->settled, i));
        pack_array(&holdings, 2);
        pack_uint(&holdings, self->number);
        ranges_pack(&holdings, &kept);
        ranges_free(&kept);
        count++;
        is_unsure = is_unsure || self->is_unsure;
    }
    buffer_t *out = host_send(owner_host, HOST_RECONCILE, 2);
    pack_bool(out, is_unsure);
    pack_array(out, count);
    buffer_append(out, holdings.data, holdings.size);
    buffer_free(&holdings);
}
