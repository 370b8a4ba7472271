#include "queue/admin/admin.h"

#include "queue/admin/stats.h"
#include "queue/admin/why.h"
#include "queue/backlog/backlog.h"
#include "queue/backlog/dead_letter.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/queue_scan.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "queue/delivery/job.h"
#include "queue/delivery/redelivery.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/relay.h"
#include "queue/ingest/xa.h"

typedef struct {
    client_t *client;
    engine_t *engine;
    command_t *command;
    reply_address_t reply_to;
    slice_t fields;
    slice_t arguments;
} request_t;

static slice_t argument(const request_t *request, const char *key)
{
    scan_t scan = scan_of(request->arguments);
    for (uint32_t count = scan_map(&scan); count > 0; count--) {
        if (slice_is(scan_str(&scan), key))
            return scan_str(&scan);
        scan_skip(&scan, 1);
    }
    return (slice_t){0};
}

/* Read the argument as a full destination name. A name with no prefix means a queue. */
static zjms_err_t destination_argument(const request_t *request, const char *key, char name[NAME_BUFFER_SIZE])
{
    slice_t given = argument(request, key);
    if (!given.data)
        return error_set(ZJMS_EINVAL, "the argument \"%s\" is missing", key);
    buffer_t full = {0};
    buffer_printf(&full, "%s", name_bare(given).size == given.size ? NAME_QUEUE : "");
    buffer_append(&full, given.data, given.size);
    zjms_err_t err = name_check(buffer_slice(&full), false);
    snprintf(name, NAME_BUFFER_SIZE, "%.*s", SLICE_ARGS(buffer_slice(&full)));
    buffer_free(&full);
    return err;
}

static zjms_err_t queue_argument(const request_t *request, const char *key, char name[NAME_BUFFER_SIZE])
{
    zjms_err_t err = destination_argument(request, key, name);
    return err != ZJMS_OK || name_is_queue(slice_of(name)) ? err
                                                           : error_set(ZJMS_EDESTINATION, "%s is not a queue", name);
}

/* Find the queue on this host. If this succeeds with no queue, the request was relayed to the owner. */
static zjms_err_t find_queue(const request_t *request, const char *name, queue_t **queue_p)
{
    host_t *owner = host_owning(request->engine, slice_of(name));
    *queue_p = owner ? NULL : queue_named(request->engine, slice_of(name));
    if (owner)
        return relay_command(request->client, request->command, request->fields, owner);
    return *queue_p ? ZJMS_OK
                    : error_set(ZJMS_ENOTFOUND, "there is no %s; \"zjms-admin queue list\" shows the queues", name);
}

static zjms_err_t find_argument(const request_t *request, const char *key, queue_t **queue_p)
{
    char name[NAME_BUFFER_SIZE];
    zjms_err_t err = queue_argument(request, key, name);
    *queue_p = NULL;
    return err != ZJMS_OK ? err : find_queue(request, name, queue_p);
}

static zjms_err_t reply_no_rows(const request_t *request, uint64_t ticket)
{
    pack_array(reply_when_announced(request->engine, ticket, request->reply_to, 1), 0);
    return ZJMS_OK;
}

/* Read the queue's name and the wanted owner. `*wanted_p` is NULL if this host or no host was named. */
static zjms_err_t claim_arguments(const request_t *request, char name[NAME_BUFFER_SIZE], host_t **wanted_p)
{
    slice_t label = argument(request, "owner");
    zjms_err_t err = queue_argument(request, "name", name);
    *wanted_p = NULL;
    if (err == ZJMS_OK && label.data)
        err = host_find_labelled(request->engine, label, wanted_p);
    if (err == ZJMS_OK && name_is_temporary(slice_of(name)))
        return error_set(ZJMS_EDESTINATION, "a temporary queue is made by its connection, and stays on that host");
    return err;
}

/* Declare the owner, which is NULL for this host, and reply once the directory has confirmed it. */
static zjms_err_t declare(const request_t *request, const char *name, const host_t *owner)
{
    engine_t *engine = request->engine;
    if (!owner && !host_owning(engine, slice_of(name))) {
        if (!queue_named(engine, slice_of(name)) && queue_check_count(engine) != ZJMS_OK)
            return ZJMS_ERESOURCE;
        queue_declare(queue_take_over(engine, slice_of(name)));
    }
    announcement_t claim = {
        .name = name, .exists = true, .declared = true, .owner = owner ? owner->id : engine->config.host};
    return reply_no_rows(request, announce(engine, &claim));
}

static zjms_err_t create_queue(const request_t *request)
{
    engine_t *engine = request->engine;
    char name[NAME_BUFFER_SIZE];
    host_t *wanted;
    zjms_err_t err = claim_arguments(request, name, &wanted);
    if (err != ZJMS_OK)
        return err;
    host_t *owner = host_owning(engine, slice_of(name));
    if (!owner && !queue_named(engine, slice_of(name)))
        return declare(request, name, wanted);
    if (argument(request, "owner").data && wanted != owner)
        return error_set(ZJMS_EEXISTS, "%s exists on host %s; \"zjms-admin queue set-owner\" moves it", name,
                         host_label(engine, owner));
    return declare(request, name, owner);
}

static zjms_err_t set_owner(const request_t *request)
{
    engine_t *engine = request->engine;
    char name[NAME_BUFFER_SIZE];
    host_t *wanted;
    zjms_err_t err = argument(request, "owner").data ? claim_arguments(request, name, &wanted)
                                                     : error_set(ZJMS_EINVAL, "the argument \"owner\" is missing");
    if (err != ZJMS_OK)
        return err;
    host_t *owner = host_owning(engine, slice_of(name));
    if (!owner && !queue_named(engine, slice_of(name)))
        return error_set(ZJMS_ENOTFOUND, "there is no %s; \"zjms-admin queue create\" makes it", name);
    /* Otherwise nobody could consume from the queue until that host returned. */
    if (wanted && wanted != owner && !wanted->client)
        return error_set(ZJMS_EUNREACHABLE,
                         "host %s is cut off, so it cannot take a queue over; \"zjms-admin status\" says why",
                         wanted->label);
    return declare(request, name, wanted);
}

static zjms_err_t delete_queue(const request_t *request)
{
    queue_t *queue;
    zjms_err_t err = find_argument(request, "name", &queue);
    if (!queue)
        return err;
    if (!list_is_empty(&queue->delivery->consumers))
        return error_set(ZJMS_EBUSY, "%s cannot be deleted while it has a consumer; close its consumers first",
                         queue->name);
    queue_announce(queue, false);
    uint64_t ticket = queue->ticket;
    owner_forget(request->engine, queue->name);
    queue_delete(queue);
    return reply_no_rows(request, ticket);
}

static void reply_count(job_t *job, bool is_abandoned)
{
    if (is_abandoned) {
        job_reply_abandoned(job);
        return;
    }
    buffer_t *out = reply_when_synced(job->queue->engine, job->reply_to, 1);
    pack_array(out, 1);
    pack_map(out, job->number > 0 ? 2 : 1);
    pack_uint_column(out, "count", job->count);
    if (job->number > 0)
        pack_uint_column(out, "expired", job->number);
}

static bool take_purged(job_t *job, page_slice_t slice)
{
    job->count += slice.count;
    queue_scan_pass(&job->unscanned, slice);
    backlog_remove_slice(job->queue, slice);
    return true;
}

/* Include the messages that are waiting for redelivery. */
static void start_with_redeliveries(job_t *job)
{
    redeliveries_end(job->queue);
    job_start_with_all(job);
}

static zjms_err_t purge_queue(const request_t *request)
{
    static const job_kind_t purge = {start_with_redeliveries, take_purged, reply_count, BUSY_SKIP, true};
    queue_t *queue;
    zjms_err_t err = find_argument(request, "name", &queue);
    if (queue)
        job_new(queue, &purge, request->reply_to);
    return err;
}

/*
 * Move the slice's messages, of which `page` is a copy. They stay where they are if the target has gone. So do dead
 * letters that have expired, and the job's `number` counts those.
 */
static bool move_to(job_t *job, page_slice_t slice, slice_t target_name, page_t *page)
{
    engine_t *engine = job->queue->engine;
    queue_t *target;
    if (!name_is_dead_letters(target_name))
        page->batch.expires_ms = dead_letter_expiry(page);
    bool has_expired = page->batch.expires_ms <= engine->now_ms;
    job->number += has_expired ? slice.count : 0;
    if (has_expired || queue_route(engine, target_name, true, &target) != ZJMS_OK) {
        queue_scan_pass(&job->unscanned, slice);
        page_destroy(page);
        return true;
    }
    target->counters.enqueued += slice.count;
    backlog_append(target, page, false);
    return take_purged(job, slice);
}

static bool take_moved(job_t *job, page_slice_t slice)
{
    return move_to(job, slice, slice_of(job->text), page_slice_copy(slice, 0));
}

static zjms_err_t move_queue(const request_t *request)
{
    static const job_kind_t move = {start_with_redeliveries, take_moved, reply_count, BUSY_SKIP, true};
    char target_name[NAME_BUFFER_SIZE];
    queue_t *queue = NULL;
    queue_t *target;
    zjms_err_t err = queue_argument(request, "to", target_name);
    if (err == ZJMS_OK)
        err = find_argument(request, "from", &queue);
    if (!queue || (err = queue_route(request->engine, slice_of(target_name), false, &target)) != ZJMS_OK)
        return err;
    if (strcmp(queue->name, target_name) == 0)
        return error_set(ZJMS_EINVAL, "%s cannot be moved to itself", target_name);
    job_new(queue, &move, request->reply_to)->text = text_copy(slice_of(target_name));
    return ZJMS_OK;
}

/* A dead letter goes back to its original queue, or only to the subscription in which it failed. */
static bool take_requeued(job_t *job, page_slice_t slice)
{
    slice.count = 1;
    slice_t target = dead_letter_subscription(slice);
    if (!slice_starts_with(target, NAME_SUBSCRIPTION))
        target = slice_of(job->text);
    return move_to(job, slice, target, dead_letter_revive(slice));
}

static zjms_err_t requeue(const request_t *request)
{
    static const job_kind_t revive = {start_with_redeliveries, take_requeued, reply_count, BUSY_SKIP, true};
    char name[NAME_BUFFER_SIZE];
    char origin[NAME_BUFFER_SIZE];
    queue_t *queue = NULL;
    zjms_err_t err = queue_argument(request, "name", name);
    if (err != ZJMS_OK)
        return err;
    size_t skipped = NAME_PREFIX_SIZE + (name_is_dead_letters(slice_of(name)) ? strlen(NAME_DEAD_LETTERS) : 0);
    snprintf(origin, sizeof origin, NAME_QUEUE "%.*s", NAME_MAX_SIZE, name + skipped);
    snprintf(name, sizeof name, NAME_QUEUE NAME_DEAD_LETTERS "%.*s", NAME_MAX_SIZE, origin + NAME_PREFIX_SIZE);
    if ((err = name_check(slice_of(origin), false)) == ZJMS_OK)
        err = find_queue(request, name, &queue);
    if (queue)
        job_new(queue, &revive, request->reply_to)->text = text_copy(slice_of(origin));
    return err;
}

static zjms_err_t list_queues(const request_t *request)
{
    stats_list(request->client, request->reply_to, request->fields, false);
    return ZJMS_OK;
}

static zjms_err_t list_subscriptions(const request_t *request)
{
    stats_list(request->client, request->reply_to, request->fields, true);
    return ZJMS_OK;
}

static zjms_err_t delete_subscription(const request_t *request)
{
    slice_t name = argument(request, "name");
    slice_t client_id = argument(request, "client_id");
    subscription_t *found = NULL;
    size_t count = 0;
    LIST_EACH (subscription_t, subscription, &request->engine->binding->subscriptions, link) {
        const subscription_key_t *key = &subscription->definition.key;
        if (key->is_durable && slice_is(name, key->name) && (!client_id.data || slice_is(client_id, key->client_id))) {
            found = subscription;
            count++;
        }
    }
    if (!found)
        return error_set(ZJMS_ENOTFOUND,
                         "there is no such durable subscription; \"zjms-admin subscription list\" shows them");
    if (count > 1)
        return error_set(ZJMS_EINVAL, "%zu subscriptions have that name; give the client id, or an empty one for none",
                         count);
    if (found->queue)
        return subscription_delete(found, request->reply_to, true);
    return relay_command(request->client, request->command, request->fields, host_open(request->engine, found->owner));
}

static zjms_err_t ask_why(const request_t *request)
{
    char name[NAME_BUFFER_SIZE];
    zjms_err_t err = destination_argument(request, "destination", name);
    if (err == ZJMS_OK)
        why_ask(request->client, request->reply_to, request->fields, slice_of(name), argument(request, "id"));
    return err;
}

static zjms_err_t list_branches(const request_t *request)
{
    xa_list(request->engine, request->reply_to);
    return ZJMS_OK;
}

static zjms_err_t commit_branch(const request_t *request)
{
    zjms_err_t err = xa_force(request->engine, argument(request, "xid"), true);
    return err != ZJMS_OK ? err : reply_no_rows(request, 0);
}

static zjms_err_t roll_back_branch(const request_t *request)
{
    zjms_err_t err = xa_force(request->engine, argument(request, "xid"), false);
    return err != ZJMS_OK ? err : reply_no_rows(request, 0);
}

static zjms_err_t forget_branch(const request_t *request)
{
    zjms_err_t err = xa_forget(request->engine, argument(request, "xid"));
    return err != ZJMS_OK ? err : reply_no_rows(request, 0);
}

zjms_err_t handle_admin(client_t *client, command_t *command)
{
    static const struct {
        const char *name;
        zjms_err_t (*act)(const request_t *request);
    } actions[] = {
        {"queue.list", list_queues},
        {"queue.create", create_queue},
        {"queue.delete", delete_queue},
        {"queue.purge", purge_queue},
        {"queue.move", move_queue},
        {"queue.requeue", requeue},
        {"queue.set-owner", set_owner},
        {"subscription.list", list_subscriptions},
        {"subscription.delete", delete_subscription},
        {"why", ask_why},
        {"xa.list", list_branches},
        {"xa.commit", commit_branch},
        {"xa.rollback", roll_back_branch},
        {"xa.forget", forget_branch},
    };
    scan_t whole = command->fields;
    request_t request = {client, client->engine, command, reply_address_of(client, command), scan_skip(&whole, 2), {0}};
    slice_t action = scan_str(&command->fields);
    request.arguments = scan_skip(&command->fields, 1);
    if (command->fields.failed)
        return error_malformed();
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (slice_is(action, actions[i].name))
            return actions[i].act(&request);
    return error_set(ZJMS_EUNSUPPORTED, "this dispatcher does not know that action");
}
