#include "queue/admin/browse.h"

#include "base/config/foreign.h"
#include "queue/backlog/backlog.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/queue_scan.h"
#include "queue/binding/state.h"
#include "queue/cluster/proxy_consumer.h"
#include "queue/cluster/state.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/job.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/selector_cursor.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/relay.h"

enum { REPLY_BYTES = 256 * 1024 };

/* The job's `number` is the browse cursor. `noted` has the prefetched positions, which a browser sees as waiting. */
static void start_browse(job_t *job)
{
    prefetch_add_positions(job->queue, &job->noted);
    backlog_add_offered(job->queue, &job->unscanned, false);
    ranges_remove(&job->unscanned, 0, job->number);
}

static bool take_browsed(job_t *job, page_slice_t slice)
{
    uint64_t position = page_slice_position(slice);
    bool is_waiting = !ranges_contain(&job->queue->busy, position);
    if (!is_waiting) {
        range_t prefetched = ranges_next(&job->noted, position);
        is_waiting = prefetched.from == position;
        slice.count = (uint32_t)MIN(slice.count, (is_waiting ? prefetched.to : prefetched.from) - position);
    }
    queue_scan_pass(&job->unscanned, slice);
    if (!is_waiting || slice.page->batch.expires_ms <= job->queue->engine->now_ms)
        return true;
    batch_t batch = page_slice_batch(slice);
    pack_array(&job->out, 2);
    pack_uint(&job->out, delivery_range_of(job->queue, slice).delivery_count);
    batch_pack(&job->out, &batch);
    job->count++;
    return job->out.size < REPLY_BYTES;
}

static void finish_browse(job_t *job, bool is_abandoned)
{
    if (is_abandoned) {
        job_reply_abandoned(job);
        return;
    }
    buffer_t *out = reply_now(job->queue->engine, job->reply_to, 2);
    if (ranges_are_empty(&job->unscanned))
        pack_nil(out);
    else
        pack_uint(out, ranges_at(&job->unscanned, 0).from);
    pack_array(out, job->count);
    buffer_append(out, job->out.data, job->out.size);
}

/* Browsing does not count as first use. A queue that queue_open would create is shown as empty, and is not created. */
static bool awaits_first_use(engine_t *engine, slice_t name)
{
    if (queue_named(engine, name) || name_is_temporary(name))
        return false;
    char text[NAME_BUFFER_SIZE];
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(name));
    policy_t policy = engine->driver.policy(engine->driver.user, text);
    return (policy.literal_names || !foreign_meaning(name)) && (name_is_dead_letters(name) || policy.auto_create);
}

zjms_err_t handle_browse(client_t *client, command_t *command)
{
    static const job_kind_t browse = {start_browse, take_browsed, finish_browse, BUSY_FIND, false};
    slice_t fields = scan_rest(&command->fields);
    slice_t name = scan_str(&command->fields);
    slice_t selector_text = scan_str_or_nil(&command->fields);
    uint64_t cursor = scan_nil(&command->fields) ? 0 : scan_uint(&command->fields);
    zjms_err_t err = command->fields.failed ? error_malformed() : name_check(name, false);
    if (err != ZJMS_OK)
        return err;
    if (!name_is_queue(name))
        return error_set(ZJMS_EDESTINATION, "only a queue can be browsed");
    if (host_owning(client->engine, name))
        return relay_command(client, command, fields, host_owning(client->engine, name));
    queue_t *queue = NULL;
    selector_t *selector;
    if ((!awaits_first_use(client->engine, name) && (err = queue_open(client->engine, name, &queue)) != ZJMS_OK) ||
        (err = selector_compile(selector_text, &selector)) != ZJMS_OK)
        return err;
    if (!queue) {
        selector_destroy(&selector);
        buffer_t *out = reply_now(client->engine, reply_address_of(client, command), 2);
        pack_nil(out);
        pack_array(out, 0);
        return ZJMS_OK;
    }
    job_t *job = job_new(queue, &browse, reply_address_of(client, command));
    job->selector = selector;
    job->number = cursor;
    return ZJMS_OK;
}

/* The job's `number` is the consumer's. Messages that its selector has already rejected are not read again. */
static void start_drained(job_t *job)
{
    queue_t *queue = job->queue;
    const client_t *client = client_find(queue->engine, job->reply_to.client);
    const consumer_t *self = client && client->connection ? consumer_find(client->connection, job->number) : NULL;
    if (!self || self->queue != queue)
        return;
    prefetch_flush_queue_acks(queue);
    ranges_add_all(&job->unscanned, &self->cursor->unscanned);
    ranges_add_all(&job->unscanned, &queue->busy);
    ranges_add_all(&job->unscanned, &queue->delivery->blocked);
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        ranges_add_all(&job->unscanned, &consumer->reserved);
    for (uint32_t i = 0; i < self->unacked.list.count; i++) {
        const delivery_range_t *range = delivery_ranges_at(&self->unacked, i);
        if (range->queue == queue->number)
            ranges_remove(&job->unscanned, range->position, delivery_range_end(range));
    }
}

static bool take_one(job_t *job, page_slice_t slice)
{
    job->count = slice.count;
    return false;
}

static void finish_drained(job_t *job, bool is_abandoned)
{
    pack_bool(reply_now(job->queue->engine, job->reply_to, 1), is_abandoned || job->count == 0);
}

zjms_err_t handle_drained(client_t *client, command_t *command)
{
    static const job_kind_t drained = {start_drained, take_one, finish_drained, BUSY_FIND, false};
    consumer_t *consumer = consumer_find(client->connection, scan_uint(&command->fields));
    if (command->fields.failed)
        return error_malformed();
    if (consumer && consumer->cluster->proxy.owner_host) {
        proxy_ask_drained(consumer, reply_address_of(client, command));
        return ZJMS_OK;
    }
    if (consumer && list_is_linked(&consumer->binding->unbound_link))
        return error_set(ZJMS_EUNREACHABLE, "the host that owns %s cannot be reached",
                         consumer->binding->wants.destination);
    if (!consumer || !consumer->cursor)
        return error_set(ZJMS_ENOTFOUND, "this connection has no such consumer");
    job_t *job = job_new(consumer->queue, &drained, reply_address_of(client, command));
    job->number = consumer->number;
    return selector_compile(slice_of(consumer->cursor->selector_text), &job->selector);
}
