#include "queue/admin/browse.h"

#include "base/config/foreign.h"
#include "queue/admin/request.h"
#include "queue/backlog/backlog.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/queue_scan.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/forward_wait.h"
#include "queue/cluster/proxy_consumer.h"
#include "queue/cluster/state.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/delivery_range.h"
#include "queue/delivery/job.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/selector_cursor.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/relay.h"

enum { REPLY_BYTES = 256 * 1024 };

typedef struct {
    zjms_browse_t which;
    uint64_t position; /* The listing goes on from here. */
    uint64_t outbox;   /* For ZJMS_BROWSE_OUTGOING, that position is in the outbox with this number. */
} browse_t;

/* The job's `noted` has the prefetched positions, which a browser sees as waiting. */
static void start_browse(job_t *job)
{
    const browse_t *self = job->state;
    queue_t *queue = job->queue;
    prefetch_add_positions(queue, &job->noted);
    backlog_add_offered(queue, &job->unscanned, self->which != ZJMS_BROWSE_WAITING);
    if (self->which == ZJMS_BROWSE_DELAYED) {
        ranges_remove(&job->unscanned, 0, level_start(LEVEL_DELAYED));
        for (range_t next = redeliveries_next(queue, self->position); next.from < next.to;
             next = redeliveries_next(queue, next.to))
            ranges_add(&job->unscanned, next.from, next.to);
    }
    ranges_remove(&job->unscanned, 0, self->position);
}

/* All that an outbox has is outgoing, even what it has sent and the owner has not confirmed. */
static bool is_listed(zjms_browse_t which, message_state_t state)
{
    return which == ZJMS_BROWSE_OUTGOING || (state == MESSAGE_WAITING && which != ZJMS_BROWSE_DELAYED) ||
           (state == MESSAGE_DELAYED && which != ZJMS_BROWSE_WAITING);
}

static bool take_browsed(job_t *job, page_slice_t slice)
{
    const browse_t *self = job->state;
    message_state_t state = job_narrow_to_one_state(job, &slice);
    queue_scan_pass(&job->unscanned, slice);
    if (!is_listed(self->which, state) || queue_expiry_of(job->queue, &slice.page->batch) <= job->queue->engine->now_ms)
        return true;
    batch_t batch = page_slice_batch(slice);
    pack_array(&job->out, 2);
    pack_uint(&job->out, delivery_range_of(job->queue, slice).delivery_count);
    batch_pack(&job->out, &batch);
    job->count++;
    return job->out.size < REPLY_BYTES;
}

/* A name may have several outboxes, so there the cursor is [outbox, position]. */
static void pack_cursor(buffer_t *out, const job_t *job, bool is_abandoned)
{
    const browse_t *self = job->state;
    bool has_ended = is_abandoned || ranges_are_empty(&job->unscanned);
    if (self->which == ZJMS_BROWSE_OUTGOING) {
        pack_array(out, 2);
        pack_uint(out, job->queue->number + has_ended);
        pack_uint(out, has_ended ? 0 : ranges_at(&job->unscanned, 0).from);
    } else if (has_ended) {
        pack_nil(out);
    } else {
        pack_uint(out, ranges_at(&job->unscanned, 0).from);
    }
}

/* An outbox is deleted in the ordinary course once it is empty. */
static void finish_browse(job_t *job, bool is_abandoned)
{
    const browse_t *self = job->state;
    if (is_abandoned && self->which != ZJMS_BROWSE_OUTGOING) {
        job_reply_abandoned(job);
    } else {
        buffer_t *out = reply_now(job->queue->engine, job->reply_to, 2);
        pack_cursor(out, job, is_abandoned);
        pack_array(out, job->count);
        buffer_append(out, job->out.data, job->out.size);
    }
    free(job->state);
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

static queue_t *find_outbox(engine_t *engine, slice_t name, browse_t *browse)
{
    queue_t *queue = queue_oldest(queue_newest(engine, name));
    while (queue && (queue->number < browse->outbox || queue_is_serving(queue)))
        queue = queue->newer;
    if (queue && queue->number != browse->outbox)
        browse->position = 0;
    return queue;
}

/* Read the last field, and replace `name` with the name of the subscription's queue if it gives one. */
static zjms_err_t scan_source(engine_t *engine, scan_t *fields, slice_t *name, subscription_t **subscription_p)
{
    *subscription_p = NULL;
    if (!scan_more(fields) || scan_nil(fields)) {
        zjms_err_t err = fields->failed || !name->data ? error_malformed() : name_check(*name, false);
        return err != ZJMS_OK || name_is_queue(*name) ? err
                                                      : error_set(ZJMS_EDESTINATION, "only a queue can be browsed");
    }
    scan_fields(fields, 2);
    slice_t subscription_name = scan_str(fields);
    slice_t client_id = scan_str_or_nil(fields);
    zjms_err_t err = fields->failed || name->data
                         ? error_malformed()
                         : subscription_look_up(engine, subscription_name, client_id, false, subscription_p);
    if (err == ZJMS_OK)
        *name = slice_of((*subscription_p)->name);
    return err == ZJMS_ENOTFOUND ? ZJMS_EDESTINATION : err;
}

static browse_t scan_browse(scan_t *fields)
{
    browse_t self = {0};
    scan_t cursor = scan_of(scan_skip(fields, 1));
    self.which = scan_more(fields) ? (zjms_browse_t)scan_uint_up_to(fields, ZJMS_BROWSE_OUTGOING) : ZJMS_BROWSE_WAITING;
    if (scan_nil(&cursor))
        return self;
    scan_t pair = cursor;
    if (scan_array(&pair) == 2) {
        self.outbox = scan_uint(&pair);
        cursor = pair;
    }
    self.position = scan_uint(&cursor);
    if (cursor.failed)
        scan_fail(fields);
    return self;
}

/* This takes the selector. A queue of NULL is listed as empty. */
static void begin_browse(engine_t *engine, reply_address_t reply_to, queue_t *queue, selector_t *selector,
                         browse_t browse)
{
    static const job_kind_t kind = {start_browse, take_browsed, finish_browse, BUSY_FIND, false};
    if (!queue) {
        selector_destroy(&selector);
        buffer_t *out = reply_now(engine, reply_to, 2);
        pack_nil(out);
        pack_array(out, 0);
        return;
    }
    job_t *job = job_new(queue, &kind, reply_to);
    job->selector = selector;
    job->state = memcpy(NEW(browse_t), &browse, sizeof browse);
}

/* The command's fields follow this struct. */
typedef struct {
    host_t *owner;
    reply_address_t reply_to;
} relayed_args_t;

static void ask_owner(engine_t *engine, slice_t args)
{
    relayed_args_t relayed = ARGS_AS(relayed_args_t, args);
    const client_t *client = client_find(engine, relayed.reply_to.client);
    if (client && client->connection)
        relay_ask(relayed.owner, relayed.reply_to, client->connection->client_id, VERB_BROWSE,
                  ARGS_TAIL(relayed_args_t, args));
}

static zjms_err_t relay_after_forwarding(client_t *client, const command_t *command, slice_t name, slice_t fields,
                                         host_t *owner)
{
    buffer_t args = {0};
    args_copy(&args, ARGS(relayed_args_t, owner, reply_address_of(client, command)));
    args_copy(&args, fields);
    forward_wait(client->engine, name, UNTIL_STORED, ask_owner, buffer_slice(&args));
    buffer_free(&args);
    return ZJMS_OK;
}

zjms_err_t handle_browse(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    slice_t fields = scan_rest(&command->fields);
    slice_t name = scan_str_or_nil(&command->fields);
    slice_t selector_text = scan_str_or_nil(&command->fields);
    browse_t browse = scan_browse(&command->fields);
    subscription_t *subscription;
    zjms_err_t err = scan_source(engine, &command->fields, &name, &subscription);
    if (err != ZJMS_OK)
        return err;
    host_t *owner = subscription ? (subscription->queue ? NULL : host_open(engine, subscription->owner))
                                 : host_owning(engine, name);
    queue_t *queue = NULL;
    if (browse.which == ZJMS_BROWSE_OUTGOING)
        queue = find_outbox(engine, name, &browse);
    else if (owner && browse.position == 0 && !client->host)
        return relay_after_forwarding(client, command, name, fields, owner);
    else if (owner)
        return relay_command(client, command, fields, owner);
    else if (subscription)
        queue = subscription->queue;
    else if (!awaits_first_use(engine, name))
        err = queue_open(engine, name, &queue);
    selector_t *selector;
    if (err == ZJMS_OK && (err = selector_compile(selector_text, &selector)) == ZJMS_OK)
        begin_browse(engine, reply_address_of(client, command), queue, selector, browse);
    return err;
}

/*
 * The job's `number` is the consumer's, and `noted` has what a consumer on another host has yet to acknowledge.
 * Messages that its selector has already rejected are not read again.
 */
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
    for (uint32_t i = 0; i < ranges_count(&job->noted); i++)
        ranges_remove(&job->unscanned, ranges_at(&job->noted, i).from, ranges_at(&job->noted, i).to);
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
    if (client->host && scan_more(&command->fields) && scan_uint(&command->fields) == consumer->queue->number)
        ranges_scan(&command->fields, &job->noted);
    return selector_compile(slice_of(consumer->cursor->selector_text), &job->selector);
}
