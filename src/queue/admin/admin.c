#include "queue/admin/admin.h"

#include "queue/admin/bulk_action.h"
#include "queue/admin/consumer_list.h"
#include "queue/admin/stats.h"
#include "queue/admin/topic_values.h"
#include "queue/admin/why.h"
#include "queue/backlog/drop_log.h"
#include "queue/backlog/queue.h"
#include "queue/binding/subscription.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/job.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/ingest/xa.h"

static zjms_err_t reply_no_rows(const admin_request_t *request, uint64_t ticket)
{
    pack_array(reply_when_announced(request->engine, ticket, request->reply_to, 1), 0);
    return ZJMS_OK;
}

/* Read the queue's name and the wanted owner. `*wanted_p` is NULL if this host or no host was named. */
static zjms_err_t claim_arguments(const admin_request_t *request, char name[NAME_BUFFER_SIZE], host_t **wanted_p)
{
    slice_t label = request_argument(request, "owner");
    zjms_err_t err = request_queue_name(request, "name", name);
    *wanted_p = NULL;
    if (err == ZJMS_OK && label.data)
        err = host_find_labelled(request->engine, label, wanted_p);
    if (err == ZJMS_OK && name_is_temporary(slice_of(name)))
        return error_set(ZJMS_EDESTINATION, "a temporary queue is made by its connection, and stays on that host");
    return err;
}

/* Declare the owner, which is NULL for this host, and reply once the directory has confirmed it. */
static zjms_err_t declare(const admin_request_t *request, const char *name, const host_t *owner)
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

static zjms_err_t create_queue(const admin_request_t *request)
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
    if (request_argument(request, "owner").data && wanted != owner)
        return error_set(ZJMS_EEXISTS, "%s exists on host %s; \"zjms-admin queue set-owner\" moves it", name,
                         host_label(engine, owner));
    return declare(request, name, owner);
}

static zjms_err_t set_owner(const admin_request_t *request)
{
    engine_t *engine = request->engine;
    char name[NAME_BUFFER_SIZE];
    host_t *wanted;
    zjms_err_t err = request_argument(request, "owner").data
                         ? claim_arguments(request, name, &wanted)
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

static zjms_err_t delete_queue(const admin_request_t *request)
{
    queue_t *queue;
    zjms_err_t err = request_find_queue(request, "name", &queue);
    if (!queue)
        return err;
    if (!list_is_empty(&queue->delivery->consumers))
        return error_set(ZJMS_EBUSY, "%s cannot be deleted while it has a consumer; close its consumers first",
                         queue->name);
    queue_log_deletion(queue, "at the request of ", request->who);
    queue_announce(queue, false);
    uint64_t ticket = queue->ticket;
    owner_forget(request->engine, queue->name);
    queue_delete(queue);
    return reply_no_rows(request, ticket);
}

static bool take_nothing(job_t *job, page_slice_t slice)
{
    (void)job;
    (void)slice;
    return false;
}

static void confirm_pause(job_t *job, bool is_abandoned)
{
    if (is_abandoned)
        job_reply_abandoned(job);
    else
        pack_array(reply_when_synced(job->queue->engine, job->reply_to, 1), 0);
}

static void set_paused(const admin_request_t *request, queue_t *queue, bool is_paused)
{
    /* This job scans nothing. It holds the reply back until consumers on other hosts have given up their prefetch. */
    static const job_kind_t recall = {NULL, take_nothing, confirm_pause, BUSY_SKIP, true};
    if (queue->is_paused != is_paused)
        engine_log(request->engine, false, "%s was %s at the request of %s", queue_title(queue).text,
                   is_paused ? "paused" : "resumed", request->who);
    dispatch_set_paused(queue, is_paused);
    if (is_paused)
        job_new(queue, &recall, request->reply_to);
    else
        reply_no_rows(request, 0);
}

static zjms_err_t pause_or_resume(const admin_request_t *request, bool is_subscription, bool is_paused)
{
    queue_t *queue;
    zjms_err_t err = is_subscription ? request_find_subscription(request, false, &queue)
                                     : request_find_queue(request, "name", &queue);
    if (queue)
        set_paused(request, queue, is_paused);
    return err;
}

static zjms_err_t pause_queue(const admin_request_t *request)
{
    return pause_or_resume(request, false, true);
}

static zjms_err_t resume_queue(const admin_request_t *request)
{
    return pause_or_resume(request, false, false);
}

static zjms_err_t pause_subscription(const admin_request_t *request)
{
    return pause_or_resume(request, true, true);
}

static zjms_err_t resume_subscription(const admin_request_t *request)
{
    return pause_or_resume(request, true, false);
}

/* With a scope of "host" there are none, and no other host is asked. */
static slice_t fields_for_other_hosts(const admin_request_t *request)
{
    return slice_is(request_argument(request, "scope"), "host") ? (slice_t){0} : request->fields;
}

static zjms_err_t list_queues(const admin_request_t *request)
{
    stats_list(request->client, request->reply_to, fields_for_other_hosts(request), false);
    return ZJMS_OK;
}

static zjms_err_t list_subscriptions(const admin_request_t *request)
{
    stats_list(request->client, request->reply_to, fields_for_other_hosts(request), true);
    return ZJMS_OK;
}

static zjms_err_t delete_subscription(const admin_request_t *request)
{
    queue_t *queue;
    zjms_err_t err = request_find_subscription(request, true, &queue);
    return queue ? subscription_delete(queue->subscription, request->reply_to, true, request->who) : err;
}

static zjms_err_t ask_why(const admin_request_t *request)
{
    char name[NAME_BUFFER_SIZE];
    zjms_err_t err = request_destination_name(request, "destination", name);
    if (err == ZJMS_OK)
        why_ask(request->client, request->reply_to, request->fields, slice_of(name), request_argument(request, "id"));
    return err;
}

static zjms_err_t list_branches(const admin_request_t *request)
{
    xa_list(request->engine, request->reply_to);
    return ZJMS_OK;
}

static zjms_err_t complete_branch(const admin_request_t *request, bool commits)
{
    slice_t xid = request_argument(request, "xid");
    zjms_err_t err = xa_force(request->engine, xid, commits);
    if (err != ZJMS_OK)
        return err;
    engine_log(request->engine, false, "XA transaction %.*s was %s at the request of %s", SLICE_ARGS(xid),
               commits ? "committed" : "rolled back", request->who);
    return reply_no_rows(request, 0);
}

static zjms_err_t commit_branch(const admin_request_t *request)
{
    return complete_branch(request, true);
}

static zjms_err_t roll_back_branch(const admin_request_t *request)
{
    return complete_branch(request, false);
}

static zjms_err_t forget_branch(const admin_request_t *request)
{
    zjms_err_t err = xa_forget(request->engine, request_argument(request, "xid"));
    return err != ZJMS_OK ? err : reply_no_rows(request, 0);
}

zjms_err_t handle_admin(client_t *client, command_t *command)
{
    static const struct {
        const char *name;
        admin_action_fn *act;
    } actions[] = {
        {"queue.list", list_queues},
        {"queue.create", create_queue},
        {"queue.delete", delete_queue},
        {"queue.purge", bulk_purge_queue},
        {"queue.move", bulk_move},
        {"queue.requeue", bulk_requeue},
        {"queue.pause", pause_queue},
        {"queue.resume", resume_queue},
        {"queue.set-owner", set_owner},
        {"subscription.list", list_subscriptions},
        {"subscription.delete", delete_subscription},
        {"subscription.purge", bulk_purge_subscription},
        {"subscription.pause", pause_subscription},
        {"subscription.resume", resume_subscription},
        {"consumer.list", consumer_list},
        {"topic.values", topic_values_list},
        {"topic.clear", topic_values_clear},
        {"why", ask_why},
        {"xa.list", list_branches},
        {"xa.commit", commit_branch},
        {"xa.rollback", roll_back_branch},
        {"xa.forget", forget_branch},
    };
    admin_request_t request;
    slice_t action;
    zjms_err_t err = request_scan(&request, client, command, &action);
    if (err != ZJMS_OK)
        return err;
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (slice_is(action, actions[i].name))
            return actions[i].act(&request);
    return error_set(ZJMS_EUNSUPPORTED, "this dispatcher does not know that action");
}
