#include "queue/cluster/forward.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/delivery_limit.h"
#include "queue/backlog/drop_log.h"
#include "queue/binding/consume.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/forward_trace.h"
#include "queue/cluster/group_handover.h"
#include "queue/cluster/queue_kinds.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_export.h"
#include "queue/cluster/unacked_import.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/job.h"
#include "queue/delivery/local_queue.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host_poll.h"
#include "queue/ingest/state.h"

enum { LOOK_AGAIN_MS = 500, IDLE_TEMPORARY_MS = 10 * 1000 };

static bool is_partner_here(const queue_t *queue)
{
    return uid_equals(queue->cluster->partner, queue->engine->config.host);
}

/* Return the partner if it is another host, or else NULL. */
static host_t *partner_of(const queue_t *queue)
{
    return uid_is_none(queue->cluster->partner) || is_partner_here(queue)
               ? NULL
               : host_open(queue->engine, queue->cluster->partner);
}

void forwarder_destroy(queue_t *queue)
{
    forwarder_t *self = queue->cluster->forwarder;
    if (!self)
        return;
    timer_cancel(&queue->engine->timers, &self->timer);
    ranges_free(&self->unscanned);
    ranges_free(&self->confirmed);
    ranges_free(&self->forward_link.held_in_flight);
    host_poll_destroy(&queue->cluster->trace);
    delivery_ranges_free(queue->engine, &self->forward_link.in_flight);
    free(self);
    queue->cluster->forwarder = NULL;
    queue_set_ops(queue, &local_queue_ops);
}

void forwarder_offer(queue_t *queue, uint64_t from, uint64_t to)
{
    ranges_add_roughly(&queue->cluster->forwarder->unscanned, from, to);
}

void forwarder_note_inbound(queue_t *queue)
{
    for (unsigned i = 0; i < PRIORITY_COUNT && queue->cluster->forwarder; i++)
        queue->cluster->forwarder->handover_end[i] = queue->levels[i].end;
}

static bool are_all_exported(const queue_t *queue, const ranges_t *set, uint64_t from, uint64_t to)
{
    while ((from = ranges_next(set, from).from) < to) {
        range_t exported = unacked_exports_next(queue, from);
        if (exported.from != from)
            return false;
        from = exported.to;
    }
    return true;
}

bool forwarder_is_drained(const queue_t *queue)
{
    const forwarder_t *self = queue->cluster->forwarder;
    for (unsigned i = 0; i < PRIORITY_COUNT && queue->count > 0; i++) {
        uint64_t end = self->handover_end[i];
        if (queue->delayed > 0 || queue->levels[i].offered < end ||
            ranges_next(&self->unscanned, level_start(i)).from < end ||
            ranges_next(&self->forward_link.held_in_flight, level_start(i)).from < end ||
            !are_all_exported(queue, &queue->busy, level_start(i), end))
            return false;
    }
    return true;
}

offer_reply_t forward_judge(engine_t *engine, slice_t name, uint64_t target)
{
    uid128_t here = engine->config.host;
    const queue_t *queue = target == 0 ? queue_named(engine, name) : queue_oldest(queue_newest(engine, name));
    while (queue && queue->number < target)
        queue = queue->newer;
    if (!queue)
        return (offer_reply_t){.answer = name_is_temporary(name) ? OFFER_GONE : OFFER_RELEASED};
    /*
     * The target has gone. An outbox is deleted only when the next queue of its name can replace it, so refer to that.
     */
    if (target != 0 && queue->number != target)
        return (offer_reply_t){OFFER_RELEASED, here, queue->number};
    if (queue->role == ROLE_LOCAL)
        return (offer_reply_t){OFFER_OPEN, here, queue->number};
    if (!forwarder_is_drained(queue))
        return (offer_reply_t){.answer = OFFER_MOVING};
    if (queue->cluster->target == 0)
        return (offer_reply_t){.answer = OFFER_RELEASED};
    return (offer_reply_t){OFFER_RELEASED, queue->cluster->partner, queue->cluster->target};
}

/* Delayed messages are forwarded with their delay, so move them into the priority levels now. */
static void start_undelaying(job_t *job)
{
    job_start_with_all(job);
    ranges_remove(&job->unscanned, 0, level_start(LEVEL_DELAYED));
}

static bool take_delayed(job_t *job, page_slice_t slice)
{
    queue_scan_pass(&job->unscanned, slice);
    backlog_append(job->queue, page_slice_copy(slice, page_slice_mark(slice)), false);
    backlog_remove_slice(job->queue, slice);
    forwarder_note_inbound(job->queue);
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
    if (queue->role == ROLE_LOCAL && host_owning(queue->engine, slice_of(queue->name)))
        queue_set_role(queue, ROLE_OUTBOX);
    queue_wake(queue);
    if (queue->cluster->forwarder)
        queue->cluster->forwarder->forward_link.next_offer_ms = 0;
    if (queue->cluster->forwarder || (queue->role != ROLE_OUTBOX && !queue->successor))
        return;
    forwarder_t *self = queue->cluster->forwarder = NEW(forwarder_t);
    self->queue = queue;
    queue_set_ops(queue, &outbox_queue_ops);
    /* Just after start-up, the store does not yet have the new position base, and nothing may be sent until it does. */
    self->target_write_batch = write_batch_expedite(queue->engine);
    queue_wake_when_synced(queue);
    for (unsigned i = 0; i < PRIORITY_COUNT && queue->cluster->is_sending; i++)
        queue->cluster->in_doubt[i] = queue->levels[i].end;
    forward_link_restart(self);
    forwarder_note_inbound(queue);
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        consumer_rebind(consumer, queue->engine->now_ms);
    redeliveries_end(queue);
    backlog_add_offered(queue, &self->unscanned, false);
    if (queue->delayed > 0)
        job_new(queue, &undelay, (reply_address_t){0});
}

void forwarders_note_link(host_t *host)
{
    LIST_EACH (queue_t, queue, &host->engine->backlog->queues, link) {
        unacked_exports_note_link(queue, host);
        if (queue->cluster->forwarder && uid_equals(queue->cluster->partner, host->id))
            forward_link_restart(queue->cluster->forwarder);
        else if (queue->cluster->forwarder || queue->cluster->group_handover)
            queue_wake(queue);
    }
}

static bool must_wait_for_store(queue_t *queue)
{
    bool is_backed_up = write_batch_is_backed_up(queue->engine);
    if (is_backed_up)
        queue_wake_when_synced(queue);
    return is_backed_up;
}

bool forwarder_discard(queue_t *queue, ranges_t *unscanned)
{
    static const queue_scan_t rules = {.on_busy = BUSY_SKIP, .most = BATCH_MAX_COUNT};
    page_slice_t found;
    queue_scan_result_t result;
    while ((result = queue_scan_next(queue, unscanned, &rules, &found)) == QUEUE_SCAN_FOUND &&
           !must_wait_for_store(queue)) {
        queue_scan_pass(unscanned, found);
        backlog_remove_slice(queue, found);
    }
    return result == QUEUE_SCAN_ENDED;
}

/* A pause moves with the queue, ahead of its messages. To another host, it goes with an offer. */
static void pass_pause(queue_t *queue, queue_t *next)
{
    if (!queue->is_paused)
        return;
    queue_set_paused(queue, false);
    dispatch_set_paused(next, true);
}

/* Move the queue's messages to the local queue on this host. Returns whether that is done. */
static bool move_locally(queue_t *queue, queue_t *holder)
{
    uid128_t here = queue->engine->config.host;
    page_slice_t found;
    bool is_held;
    queue_scan_result_t result;
    group_handover_pass_groups(queue, holder);
    pass_pause(queue, holder);
    while ((result = forward_link_find_next(queue->cluster->forwarder, &found, &is_held)) == QUEUE_SCAN_FOUND &&
           !must_wait_for_store(queue)) {
        unacked_location_t location = is_held ? unacked_location_of(queue, &found) : (unacked_location_t){0};
        delivery_range_t range = delivery_range_of(queue, found);
        page_t *copy = page_slice_copy(found, (uint16_t)(range.delivery_count - 1));
        holder->counters.enqueued += found.count;
        queue_scan_pass(&queue->cluster->forwarder->unscanned, found);
        if (is_held) {
            unacked_import_add(holder, copy, here, queue->number, range.position, location);
            unacked_exports_add(queue, here, (range_t){range.position, delivery_range_end(&range)});
        } else {
            backlog_append(holder, copy, false);
            backlog_remove_slice(queue, found);
        }
        forwarder_note_inbound(holder);
    }
    return result == QUEUE_SCAN_ENDED;
}

typedef struct {
    host_t *partner;
    uint64_t queue;
} forget_args_t;

static void tell_forget(engine_t *engine, slice_t args)
{
    (void)engine;
    host_t *partner = ARGS_AS(forget_args_t, args).partner;
    if (partner->client)
        pack_uint(host_send(partner, HOST_FORGET, 1), ARGS_AS(forget_args_t, args).queue);
}

/* The partner can delete its watermarks once this host's store has removed every message below them. */
static void leave_partner(queue_t *queue)
{
    if (!partner_of(queue) || queue->cluster->target == 0)
        return;
    on_next_sync(queue->engine, tell_forget, ARGS(forget_args_t, partner_of(queue), queue->number));
}

static void give_up(queue_t *queue)
{
    leave_partner(queue);
    if (queue->newer) {
        trace_pass_sources(queue, queue->newer);
        pass_pause(queue, queue->newer);
    }
    queue_delete(queue);
}

/* Nothing is sent to a target until the store has recorded it. */
static void store_target(queue_t *queue, uint64_t target)
{
    queue->cluster->target = target;
    queue_save(queue);
    if (target == 0)
        return;
    queue_wake_when_synced(queue);
    queue->cluster->forwarder->target_write_batch = write_batch_pending(queue->engine);
}

/* A retired partner may have delivered messages that it never confirmed, so they are sent on as redelivered. */
static void resolve_doubt(queue_t *queue, const host_t *partner)
{
    bool is_retired = partner && partner->is_retired;
    for (unsigned i = 0; i < PRIORITY_COUNT; i++) {
        if (is_retired)
            delivery_limit_suspect(queue, i, queue->cluster->in_doubt[i]);
        queue->cluster->in_doubt[i] = 0;
    }
    if (is_retired)
        unacked_exports_take_back(queue, partner->id, &queue->cluster->forwarder->unscanned);
}

void forwarder_turn_to(queue_t *queue, uid128_t partner, uint64_t target)
{
    leave_partner(queue);
    forward_link_restart(queue->cluster->forwarder);
    resolve_doubt(queue, partner_of(queue));
    host_poll_destroy(&queue->cluster->trace);
    queue->cluster->partner = partner;
    store_target(queue, uid_is_none(partner) ? 0 : target);
}

/*
 * Return whether an empty outbox is redundant, because the next queue of its name can tell senders all that it could.
 */
static bool is_spent(const queue_t *queue)
{
    const queue_t *newer = queue->newer;
    if (!newer)
        return !host_owning(queue->engine, slice_of(queue->name));
    if (queue->cluster->target == 0 || (is_partner_here(queue) && queue->cluster->target == newer->number))
        return true;
    return uid_equals(queue->cluster->partner, newer->cluster->partner) &&
           queue->cluster->target == newer->cluster->target;
}

/* Returns whether the queue was deleted. */
static bool end_if_unneeded(queue_t *queue)
{
    forwarder_t *self = queue->cluster->forwarder;
    if (queue->role != ROLE_OUTBOX || queue->count > 0 || !list_is_empty(&queue->cluster->unacked_exports) ||
        (!list_is_empty(&queue->delivery->group_owners) && queue->newer))
        return false;
    bool is_unneeded = is_spent(queue);
    if (!is_unneeded && name_is_temporary(slice_of(queue->name))) {
        int64_t now_ms = queue->engine->now_ms;
        is_unneeded =
            now_ms >= self->forward_link.credit_ms + IDLE_TEMPORARY_MS && queue->ingest->uncommitted_bytes == 0;
        forward_link_wake_at(self, now_ms + IDLE_TEMPORARY_MS);
    }
    if (is_unneeded)
        give_up(queue);
    return is_unneeded;
}

/* The queue has no target and no other host is the owner, so its messages belong on this host. */
static void turn_to_local_queue(queue_t *queue)
{
    engine_t *engine = queue->engine;
    slice_t name = forward_link_name(queue);
    queue_t *holder = queue_named(engine, name);
    if (!holder && name_is_queue(name) && !name_is_temporary(name)) {
        holder = queue_take_over(engine, name);
        queue_announce(holder, true);
        consumers_bind_soon(engine);
    }
    if (!holder && queue->count > 0)
        queue_log_deletion(queue, "because it no longer exists on its owner", "");
    if (!holder)
        queue_delete(queue);
    else if (holder != queue)
        forwarder_turn_to(queue, engine->config.host, holder->number);
}

static void follow_here(queue_t *queue)
{
    engine_t *engine = queue->engine;
    offer_reply_t offer_reply = forward_judge(engine, forward_link_name(queue), queue->cluster->target);
    if (offer_reply.answer == OFFER_MOVING)
        forward_link_wake_at(queue->cluster->forwarder, engine->now_ms + LOOK_AGAIN_MS);
    else if (offer_reply.answer != OFFER_OPEN)
        forwarder_turn_to(queue, offer_reply.host, offer_reply.queue);
    else if (move_locally(queue, queue_find(engine, offer_reply.queue)))
        end_if_unneeded(queue);
}

/* A subscription that has ended may have been merged into another, and only its last owner can say which. */
static bool may_be_merged(const queue_t *queue, const host_t *owner)
{
    slice_t name = forward_link_name(queue);
    return !owner && !name_is_queue(name) && !queue_named(queue->engine, name) &&
           !forward_link_was_told(queue->cluster->forwarder, OFFER_RELEASED);
}

static void follow_partner(queue_t *queue, host_t *partner, const host_t *owner)
{
    forwarder_t *self = queue->cluster->forwarder;
    offer_reply_t offer_reply = self->forward_link.offer_reply;
    if (partner->is_retired && queue->cluster->target != 0)
        trace_work(queue);
    else if (partner->is_retired || (queue->cluster->target == 0 && partner != owner && !may_be_merged(queue, owner)))
        forwarder_turn_to(queue, (uid128_t){0}, 0);
    else if (forward_link_was_told(self, OFFER_GONE))
        give_up(queue);
    else if (queue->cluster->target == 0 && forward_link_was_told(self, OFFER_OPEN) && offer_reply.queue != 0)
        store_target(queue, offer_reply.queue);
    else if (queue->cluster->target != 0 && forward_link_was_told(self, OFFER_RELEASED))
        forwarder_turn_to(queue, offer_reply.host, offer_reply.queue);
    else
        /*
         * Even an empty outbox follows each move, so that it does not depend on a former owner when it next has
         * messages.
         */
        forward_link_work(self, partner, partner != owner);
}

void forwarder_work(queue_t *queue)
{
    /* The older queue may be waiting for this one. */
    if (queue->older)
        queue_wake(queue->older);
    unacked_exports_work(queue);
    if (!forwarder_discard(queue, &queue->cluster->forwarder->confirmed) || end_if_unneeded(queue))
        return;
    host_t *partner = partner_of(queue);
    const host_t *owner = host_owning(queue->engine, forward_link_name(queue));
    if (partner)
        follow_partner(queue, partner, owner);
    else if (is_partner_here(queue))
        follow_here(queue);
    else if (owner)
        forwarder_turn_to(queue, owner->id, 0);
    else
        turn_to_local_queue(queue);
}

void forwarder_explain(queue_t *queue, buffer_t *out)
{
    const struct forward_link *forward_link = &queue->cluster->forwarder->forward_link;
    const host_t *partner = partner_of(queue);
    const host_t *owner = host_owning(queue->engine, forward_link_name(queue));
    const host_t *awaited = partner ? partner : owner;
    if (!awaited) {
        buffer_printf(out, "is about to join the queue there, since that host is now the owner");
        return;
    }
    if (awaited->is_retired) {
        buffer_printf(out, "waits for the other hosts to say where earlier messages went after the retirement of ");
        host_describe(awaited, out);
        return;
    }
    bool is_moving = forward_link->has_offer_reply && forward_link->offer_reply.answer == OFFER_MOVING;
    if (awaited != owner || is_moving)
        buffer_printf(out, "must follow earlier messages that went to the former owner, ");
    else
        buffer_printf(out, "waits to be forwarded to the owner, ");
    host_describe(awaited, out);
    if (!awaited->client)
        buffer_printf(out, ", which is cut off");
    else if (forward_link_lacks_credit(queue->cluster->forwarder))
        buffer_printf(out, ", where the queue or the disk is full");
}

/* moves = [is sending, [in doubt...], sources, group handover, has sent] */
void forward_pack(buffer_t *out, const queue_t *queue)
{
    pack_array(out, 5);
    pack_bool(out, queue->cluster->is_sending);
    pack_array(out, PRIORITY_COUNT);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++)
        pack_uint(out, queue->cluster->in_doubt[i]);
    trace_pack(out, queue);
    group_handover_pack(out, queue);
    pack_bool(out, queue->cluster->has_sent);
}

void forward_restore(queue_t *queue, scan_t *scan)
{
    if (!scan_more(scan)) {
        queue->cluster->has_sent = queue->cluster->is_sending = queue->cluster->target != 0;
        return;
    }
    uint32_t unknown_fields = scan_fields(scan, 5);
    queue->cluster->is_sending = scan_bool(scan);
    if (scan_array(scan) != PRIORITY_COUNT)
        scan_fail(scan);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++)
        queue->cluster->in_doubt[i] = scan_uint(scan);
    trace_restore(queue, scan);
    group_handover_restore(queue, scan);
    queue->cluster->has_sent = scan_bool(scan);
    scan_skip(scan, unknown_fields);
}

queue_t *outbox_open(engine_t *engine, slice_t name)
{
    if (!host_owning(engine, name))
        return NULL;
    queue_t *queue = queue_new(engine, name, ROLE_OUTBOX);
    subscription_apply_policy(queue);
    forwarder_review(queue);
    return queue;
}

bool outbox_reclaim(queue_t *queue)
{
    /*
     * Queues that it has sent to remember its number. If this host were then retired, they would claim to have the
     * messages that were sent to it (forward_trace.h), and could wait for each other for ever.
     */
    if (queue->cluster->target != 0 || queue->cluster->has_sent || !list_is_empty(&queue->cluster->unacked_exports))
        return false;

    /* This outbox has forwarded nothing, so none of its messages can come back later and be out of order. */
    forwarder_destroy(queue);
    queue->cluster->partner = (uid128_t){0};
    return true;
}

void forward_pack_target(buffer_t *out, const queue_t *queue)
{
    pack_uid(out, queue->cluster->partner);
    pack_uint(out, queue->cluster->target);
}

void forward_restore_target(queue_t *queue, scan_t *scan)
{
    queue->cluster->partner = scan_uid(scan);
    queue->cluster->target = scan_uint(scan);
}
