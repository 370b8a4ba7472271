#include "queue/admin/why.h"

#include "queue/admin/scatter_gather.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/queue_scan.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/cluster/state.h"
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

static bool spans_have(const spans_t *spans, const queue_t *queue, uint64_t position)
{
    for (uint32_t i = 0; i < spans->list.count; i++) {
        const span_t *span = spans_at(spans, i);
        if (span->queue == queue->number && span->position <= position && position < span_end(span))
            return true;
    }
    return false;
}

static void print_consumer(buffer_t *out, const consumer_t *consumer)
{
    const client_t *client = consumer->connection->client;
    if (consumer->ops->is_remote)
        buffer_printf(out, "a consumer on host %s", host_label(consumer->engine, client->host));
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
static const char *explain_busy(queue_t *queue, uint64_t position, buffer_t *out)
{
    LIST_EACH (consumer_t, consumer, &queue->engine->delivery->consumers, link) {
        bool is_taken = spans_have(&consumer->taken, queue, position);
        if (!is_taken && !spans_have(&consumer->prefetched, queue, position))
            continue;
        buffer_printf(out, is_taken ? "it is held by " : "it is next for ");
        print_consumer(out, consumer);
        buffer_printf(out,
                      is_taken ? ", which has not acknowledged or committed it" : ", which has not asked for it yet");
        return is_taken ? "held" : "waiting";
    }
    LIST_EACH (rest_t, rest, &queue->delivery->rests, link) {
        if (position < rest->span.position || position >= span_end(&rest->span))
            continue;
        buffer_printf(out, "delivery %u failed, and its retry is delayed until ", rest->span.delivery_count);
        print_time(out, queue->engine, rest->end_ms);
        return "retrying";
    }
    const host_t *borrower = loans_borrower(queue, position);
    if (borrower)
        buffer_printf(out, "it is held by a consumer on host %s%s", host_label(queue->engine, borrower),
                      borrower->client ? ""
                                       : ", which is cut off; it comes back after loan_timeout or \"peer retire\"");
    else
        buffer_printf(out, "it is held by an XA transaction that is not complete; see \"zjms-admin xa list\"");
    return "held";
}

static const char *explain_waiting(queue_t *queue, stretch_t stretch, buffer_t *out)
{
    if (list_is_empty(&queue->delivery->consumers)) {
        buffer_printf(out, "it waits because there is no consumer");
        return "no_consumer";
    }
    uint64_t group = page_group(stretch.page, stretch.index);
    const host_t *former = group != 0 && queue->cluster->succession ? canvass_awaited(queue->cluster->succession) : NULL;
    if (former) {
        buffer_printf(out, "the queue has moved, and host %s has yet to say whose each message group is%s",
                      former->label, former->client ? "" : "; that host is cut off");
        return "waiting";
    }
    const consumer_t *willing = NULL;
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        if (page_matches(stretch.page, stretch.index, consumer->view->selector) &&
            (!willing || group_belongs_to(consumer, group)))
            willing = consumer;
    if (willing) {
        buffer_printf(out, group_belongs_to(willing, group) ? "its group belongs to " : "it waits for its turn with ");
        print_consumer(out, willing);
        buffer_printf(out, ", which is busy, stopped or not receiving");
        return "waiting";
    }
    encoded_message_t encoded = page_encoded_message(stretch.page, stretch.index);
    selector_input_t input = page_input(stretch.page, stretch.index, &encoded);
    unsigned shown = 0;
    buffer_printf(out, "it is rejected by every consumer's selector");
    LIST_EACH (view_t, view, &queue->delivery->views, link) {
        if (shown++ == SELECTORS_SHOWN)
            break;
        buffer_printf(out, "; for ");
        print_consumer(out, LIST_FRONT(&view->consumers, consumer_t, view_link));
        buffer_printf(out, ", ");
        selector_explain(view->selector, &input, out);
    }
    return "rejected";
}

static const char *explain(queue_t *queue, stretch_t stretch, buffer_t *out)
{
    engine_t *engine = queue->engine;
    uint64_t position = stretch_position(stretch);
    if (queue->cluster->forwarder) {
        buffer_printf(out, "it is stored on host %s and ", host_label(engine, NULL));
        forwarder_explain(queue, out);
        return "forwarding";
    }
    if (ranges_contain(&queue->busy, position))
        return explain_busy(queue, position, out);
    if (position_level(position) != LEVEL_DELAYED)
        return explain_waiting(queue, stretch, out);
    buffer_printf(out, "it is delayed until ");
    print_time(out, engine, stretch.page->batch.due_ms);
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

/* The job's `text` is the id that is sought, if any; `out` is the row so far and `time_ms` its message's birth. */
static bool take(job_t *job, stretch_t stretch)
{
    const batch_t *batch = &stretch.page->batch;
    char id[ID_SIZE];
    int prefix_size = snprintf(id, sizeof id, "ID:%s-", uid_text(batch->envelope.origin).text);
    if (job->text) {
        walk_pass(&job->places, stretch);
        if (strncmp(job->text, id, (size_t)prefix_size) != 0)
            return true;
        uint64_t index = strtoull(job->text + prefix_size, NULL, 10) - batch->envelope.sequence;
        if (index < stretch.index || index >= stretch.index + stretch.count)
            return true;
        stretch.index = (uint32_t)index;
    } else {
        ranges_remove(&job->places, 0, level_start(position_level(stretch.page->position) + 1));
        if (job->out.size > 0 && batch->born_ms >= job->time_ms)
            return true;
    }
    buffer_t reason = {0};
    snprintf(id + prefix_size, sizeof id - (size_t)prefix_size, "%" PRIu64, batch->envelope.sequence + stretch.index);
    const char *state = explain(job->queue, stretch, &reason);
    buffer_clear(&job->out);
    pack_queue_row(&job->out, job->queue, id, state, buffer_slice(&reason));
    buffer_free(&reason);
    job->time_ms = batch->born_ms;
    return !job->text;
}

static void start(job_t *job)
{
    prefetch_harvest_all(job->queue);
    job_start_with_all(job);
}

static void finish(job_t *job, bool is_abandoned)
{
    gathering_t *gathering = gathering_find(job->queue->engine, job->number);
    if (!gathering)
        return;
    if (job->out.size == 0 && !job->text && !is_abandoned && queue_is_serving(job->queue))
        pack_queue_row(&job->out, job->queue, NULL, "empty", slice_of("no message is waiting"));
    gathering->row_count += job->out.size > 0;
    buffer_append(&gathering->rows, job->out.data, job->out.size);
    gathering_part_done(gathering);
}

static void ask_about(gathering_t *gathering, bool is_first_host, const char *name, const char *shown, slice_t id)
{
    static const job_kind_t why = {start, take, finish, BUSY_FIND, false};
    engine_t *engine = gathering->engine;
    for (queue_t *queue = queue_newest(engine, slice_of(name)); queue; queue = queue->older) {
        job_t *job = job_new(queue, &why, (asker_t){0});
        job->number = gathering->serial;
        job->text = text_copy(id);
        gathering->awaited++;
    }
    const host_t *owner = host_owning(engine, slice_of(name));
    if (!is_first_host || !owner || owner->client)
        return;
    buffer_t reason = {0};
    buffer_printf(&reason, "its owner, host %s, is cut off, so what that holds is not known",
                  host_label(engine, owner));
    pack_row(&gathering->rows, shown, NULL, "unreachable", buffer_slice(&reason));
    gathering->row_count++;
    buffer_free(&reason);
}

static void reply(gathering_t *gathering)
{
    if (gathering->row_count > 0)
        gathering_reply(gathering);
    else
        reply_error(gathering->engine, gathering->asker,
                    error_set(ZJMS_ENOTFOUND, "no queue or stored subscription of that name has such a message: it was "
                                              "consumed, expired, dead-lettered or never sent there"));
}

void why_ask(client_t *client, asker_t asker, slice_t fields, slice_t destination, slice_t id)
{
    gathering_t *gathering = gathering_new(client, asker, fields, reply);
    char *name = text_copy(destination);
    if (name_is_queue(destination))
        ask_about(gathering, !client->host, name, name, id);
    LIST_EACH (subscription_t, subscription, &client->engine->binding->subscriptions, link)
        if (name_matches(slice_of(subscription->definition.destination), destination))
            ask_about(gathering, !client->host, subscription->name, name, id);
    free(name);
    gathering_part_done(gathering);
}
