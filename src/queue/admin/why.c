#include "queue/admin/why.h"

#include "queue/admin/scatter_gather.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/queue_scan.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/cluster/state.h"
#include "queue/cluster/unacked_import.h"
#include "queue/delivery/connection.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/job.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/selector_cursor.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/host_poll.h"

enum { ID_SIZE = 64, SELECTORS_SHOWN = 3 };

static bool ranges_have(const delivery_ranges_t *ranges, const queue_t *queue, uint64_t position)
{
    for (uint32_t i = 0; i < ranges->list.count; i++) {
        const delivery_range_t *range = delivery_ranges_at(ranges, i);
        if (range->queue == queue->number && range->position <= position && position < delivery_range_end(range))
            return true;
    }
    return false;
}

static void print_consumer(buffer_t *out, const consumer_t *consumer)
{
    const client_t *client = consumer->connection->client;
    if (consumer->ops->is_remote)
        buffer_printf(out, "a consumer on host %s", host_label(consumer->engine, client->host));
    else if (client && client->is_network)
        buffer_printf(out, "a network client");
    else if (client)
        buffer_printf(out, "process %d", client->pid);
    else
        buffer_printf(out, "a process that has not reconnected since the dispatcher restarted");
}

static void print_time(buffer_t *out, const engine_t *engine, int64_t at_ms)
{
    int64_t left_ms = MAX(at_ms - engine->now_ms, 0);
    time_t wall = (time_t)(engine->wall_ms / 1000 + left_ms / 1000);
    struct tm parts;
    char text[40] = "a time too far off to show";
    if (gmtime_r(&wall, &parts))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    buffer_printf(out, "%s, %.1f s from now", text, (double)left_ms / 1000);
}

/* Each explain_ function writes the reason and returns the state. */
static const char *explain_busy(queue_t *queue, page_slice_t slice, buffer_t *out)
{
    uint64_t position = page_slice_position(slice);
    LIST_EACH (consumer_t, consumer, &queue->engine->delivery->consumers, link) {
        bool is_unacked = ranges_have(&consumer->unacked, queue, position);
        if (!is_unacked && !ranges_have(&consumer->prefetched, queue, position))
            continue;
        buffer_printf(out, is_unacked ? "it is held by " : "it is next for ");
        print_consumer(out, consumer);
        buffer_printf(out,
                      is_unacked ? ", which has not acknowledged or committed it" : ", which has not asked for it yet");
        return is_unacked ? "held" : "waiting";
    }
    LIST_EACH (redelivery_t, redelivery, &queue->delivery->redeliveries, link) {
        if (position < redelivery->delivery_range.position ||
            position >= delivery_range_end(&redelivery->delivery_range))
            continue;
        buffer_printf(out, "delivery %u failed, and its retry is delayed until ",
                      redelivery->delivery_range.delivery_count);
        print_time(out, queue->engine, redelivery->end_ms);
        return "retrying";
    }
    const host_t *holder_host = loans_holder(queue, position);
    slice.count = 1;
    unacked_location_t location = unacked_location_of(queue, &slice);
    uid128_t here = queue->engine->config.host;
    if (holder_host)
        buffer_printf(out, "it is held by a consumer on host %s%s", host_label(queue->engine, holder_host),
                      holder_host->client ? ""
                                          : ", which is cut off; it returns to the queue after loan_timeout, or after "
                                            "\"zjms-admin peer retire\"");
    else if (!uid_equals(location.owner, here) || location.queue != queue->number)
        buffer_printf(out,
                      "it was delivered to a consumer on host %s before the queue moved, and the former owner has not "
                      "yet reported it acknowledged",
                      host_label(queue->engine,
                                 uid_equals(location.holder, here) ? NULL : host_open(queue->engine, location.holder)));
    else
        buffer_printf(out, "it is held by an XA transaction that is not complete; see \"zjms-admin xa list\"");
    return "held";
}

/* The job's `noted` has this number once the selector has rejected the message, or the next once it has matched. */
static uint64_t verdict_key(page_slice_t slice, const selector_cursor_t *cursor)
{
    uint64_t selector = cursor->selector_text ? hash_bytes(slice_of(cursor->selector_text)) : 0;
    return ((selector + page_slice_position(slice)) & (UINT64_MAX >> 2)) * 2;
}

/* Note what each of the queue's selectors says of the message. False if that must go on in the next round of work. */
static bool run_selectors(job_t *job, page_slice_t slice)
{
    uint32_t *work_budget = &job->queue->engine->work_budget;
    bool has_run_one = false;
    LIST_EACH (selector_cursor_t, cursor, &job->queue->delivery->cursors, link) {
        uint64_t key = verdict_key(slice, cursor);
        if (ranges_contain(&job->noted, key) || ranges_contain(&job->noted, key + 1))
            continue;
        if (has_run_one && *work_budget == 0)
            return false;
        has_run_one = true;
        key += page_matches(slice.page, slice.index, cursor->selector, work_budget);
        ranges_add(&job->noted, key, key + 1);
    }
    return true;
}

static const char *kind_of(const queue_t *queue)
{
    return queue->subscription ? "subscription" : "queue";
}

static const char *explain_waiting(const job_t *job, page_slice_t slice, buffer_t *out)
{
    queue_t *queue = job->queue;
    if (queue->is_paused) {
        buffer_printf(out, "it waits because the %s is paused; \"zjms-admin %s resume\" lets it go on", kind_of(queue),
                      kind_of(queue));
        return "paused";
    }
    if (list_is_empty(&queue->delivery->consumers)) {
        buffer_printf(out, "it waits because there is no consumer");
        return "no_consumer";
    }
    uint64_t group = page_group(slice.page, slice.index);
    const host_t *former =
        group != 0 && queue->cluster->group_handover ? host_poll_awaited(queue->cluster->group_handover) : NULL;
    if (former) {
        buffer_printf(out, "the queue has moved, and host %s has yet to say which consumer has each message group%s",
                      former->label, former->client ? "" : "; that host is cut off");
        return "waiting";
    }
    const consumer_t *willing = NULL;
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        if (ranges_contain(&job->noted, verdict_key(slice, consumer->cursor) + 1) &&
            (!willing || group_belongs_to(consumer, group)))
            willing = consumer;
    if (willing) {
        buffer_printf(out, group_belongs_to(willing, group) ? "its message group belongs to "
                                                            : "it waits for its turn with ");
        print_consumer(out, willing);
        buffer_printf(out, ", which is busy, stopped or not receiving");
        return "waiting";
    }
    encoded_message_t encoded = page_encoded_message(slice.page, slice.index);
    selector_input_t input = page_input(slice.page, slice.index, &encoded);
    unsigned shown = 0;
    buffer_printf(out, "it is rejected by every consumer's selector");
    LIST_EACH (selector_cursor_t, cursor, &queue->delivery->cursors, link) {
        if (shown++ == SELECTORS_SHOWN)
            break;
        buffer_printf(out, "; for ");
        print_consumer(out, LIST_FRONT(&cursor->consumers, consumer_t, cursor_link));
        buffer_printf(out, ", ");
        selector_explain(cursor->selector, &input, out);
    }
    return "rejected";
}

static const char *explain(const job_t *job, page_slice_t slice, buffer_t *out)
{
    queue_t *queue = job->queue;
    engine_t *engine = queue->engine;
    uint64_t position = page_slice_position(slice);
    if (queue->cluster->forwarder) {
        buffer_printf(out, "it is stored on host %s and ", host_label(engine, NULL));
        forwarder_explain(queue, out);
        return "forwarding";
    }
    if (ranges_contain(&queue->busy, position))
        return explain_busy(queue, slice, out);
    if (position_level(position) != LEVEL_DELAYED)
        return explain_waiting(job, slice, out);
    buffer_printf(out, "it is delayed until ");
    print_time(out, engine, slice.page->batch.due_ms);
    return "delayed";
}

static void pack_row(buffer_t *out, const char *destination, const char *id, const char *state, slice_t reason)
{
    pack_map(out, 4);
    pack_text_column(out, "destination", destination);
    pack_text_column(out, "id", id);
    pack_text_column(out, "state", state);
    pack_text(out, "reason");
    pack_str(out, reason);
}

static void pack_queue_row(buffer_t *out, const queue_t *queue, const char *id, const char *state, slice_t reason)
{
    buffer_t name = {0};
    if (queue->subscription)
        buffer_printf(&name, NAME_SUBSCRIPTION "%s", queue->subscription->definition.key.name);
    pack_row(out, name.data ? name.data : queue->name, id, state, reason);
    buffer_free(&name);
}

/*
 * The job's `text` is the id to find, if any. `out` is the best row so far, and `time_ms` is when its message was sent.
 */
static bool take(job_t *job, page_slice_t slice)
{
    const batch_t *batch = &slice.page->batch;
    char id[ID_SIZE];
    int prefix_size = snprintf(id, sizeof id, "ID:%s-", uid_text(batch->envelope.origin).text);
    if (job->text) {
        bool is_same_origin = strncmp(job->text, id, (size_t)prefix_size) == 0;
        uint64_t index = is_same_origin ? strtoull(job->text + prefix_size, NULL, 10) - batch->envelope.sequence : 0;
        if (!is_same_origin || index < slice.index || index >= slice.index + slice.count) {
            queue_scan_pass(&job->unscanned, slice);
            return true;
        }
        slice.index = (uint32_t)index;
    }
    bool is_older = job->out.size == 0 || batch->born_ms < job->time_ms;
    if (is_older && !run_selectors(job, slice))
        return true;
    ranges_remove(&job->unscanned, 0, level_start(position_level(slice.page->position) + 1));
    if (!is_older)
        return true;
    buffer_t reason = {0};
    snprintf(id + prefix_size, sizeof id - (size_t)prefix_size, "%" PRIu64, batch->envelope.sequence + slice.index);
    const char *state = explain(job, slice, &reason);
    buffer_clear(&job->out);
    pack_queue_row(&job->out, job->queue, id, state, buffer_slice(&reason));
    buffer_free(&reason);
    job->time_ms = batch->born_ms;
    return !job->text;
}

static void start(job_t *job)
{
    prefetch_flush_queue_acks(job->queue);
    job_start_with_all(job);
}

static void finish(job_t *job, bool is_abandoned)
{
    scatter_gather_t *gather = scatter_gather_find(job->queue->engine, job->number);
    if (!gather)
        return;
    if (job->out.size == 0 && !job->text && !is_abandoned && queue_is_serving(job->queue))
        pack_queue_row(&job->out, job->queue, NULL, "empty",
                       slice_of(job->queue->is_paused ? "no message is waiting, and deliveries are paused"
                                                      : "no message is waiting"));
    gather->row_count += job->out.size > 0;
    buffer_append(&gather->rows, job->out.data, job->out.size);
    scatter_gather_part_done(gather);
}

static void ask_about(scatter_gather_t *gather, bool is_first_host, const char *name, const char *shown, slice_t id)
{
    static const job_kind_t why = {start, take, finish, BUSY_FIND, false};
    engine_t *engine = gather->engine;
    for (queue_t *queue = queue_newest(engine, slice_of(name)); queue; queue = queue->older) {
        job_t *job = job_new(queue, &why, (reply_address_t){0});
        job->number = gather->serial;
        job->text = text_copy(id);
        gather->awaited++;
    }
    const host_t *owner = host_owning(engine, slice_of(name));
    if (!is_first_host || !owner || owner->client)
        return;
    buffer_t reason = {0};
    buffer_printf(&reason, "its owner, ");
    host_describe(owner, &reason);
    buffer_printf(&reason, ", is cut off, so the messages there cannot be seen");
    pack_row(&gather->rows, shown, NULL, "unreachable", buffer_slice(&reason));
    gather->row_count++;
    buffer_free(&reason);
}

static void reply(scatter_gather_t *gather)
{
    if (gather->row_count > 0)
        scatter_gather_reply(gather);
    else
        reply_error(gather->engine, gather->reply_to,
                    error_set(ZJMS_ENOTFOUND, "no queue or stored subscription of that name has such a message: it was "
                                              "consumed, expired, dead-lettered or never sent there"));
}

void why_ask(client_t *client, reply_address_t reply_to, slice_t fields, slice_t destination, slice_t id)
{
    scatter_gather_t *gather = scatter_gather_new(client, reply_to, fields, reply);
    char *name = text_copy(destination);
    if (name_is_queue(destination))
        ask_about(gather, !client->host, name, name, id);
    LIST_EACH (subscription_t, subscription, &client->engine->binding->subscriptions, link)
        if (name_matches(slice_of(subscription->definition.destination), destination))
            ask_about(gather, !client->host, subscription->name, name, id);
    free(name);
    scatter_gather_part_done(gather);
}
