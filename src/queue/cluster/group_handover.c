#include "queue/cluster/group_handover.h"

#include "queue/cluster/forward.h"
#include "queue/cluster/forward_link.h"
#include "queue/cluster/state.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/group_affinity.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host_poll.h"

/* Links get this long to come up when it is not known which host must answer. */
enum { GRACE_MS = 2000 };

static void ask(const queue_t *queue, buffer_t *out)
{
    pack_text(out, queue->name);
}

static void scan_required(host_poll_t *self, scan_t *scan, bool is_wanted)
{
    for (uint32_t count = scan_array(scan); count > 0 && !scan->failed; count--) {
        uid128_t host = scan_uid(scan);
        if (is_wanted)
            host_poll_require(self, host);
    }
}

/* A host that is done may have passed its message groups to one that was asked earlier, so ask those hosts again. */
static bool hear(queue_t *queue, host_t *host, scan_t *results, bool is_news)
{
    bool is_done = scan_bool(results);
    for (uint32_t count = scan_array(results); count > 0 && !results->failed; count--)
        scan_required(queue->cluster->group_handover, results, is_done && is_news);
    if (host == queue->cluster->former) {
        queue->cluster->former = NULL;
        if (scan_more(results) && scan_bool(results))
            dispatch_set_paused(queue, true);
    }
    return is_done;
}

static host_poll_t **place(queue_t *queue)
{
    return &queue->cluster->group_handover;
}

static const host_poll_kind_t kind = {HOST_SUCCEED, 1, ask, hear, place};

void group_handover_begin(queue_t *queue, const host_t *former)
{
    groups_freeze(queue);
    host_poll_t *self = host_poll_open(queue, &kind, former ? 0 : GRACE_MS);
    if (former)
        host_poll_require(self, former->id);
    queue->cluster->former = former;
    queue->cluster->former_deadline_ms = queue->engine->now_ms + GRACE_MS;
    queue_save(queue);
}

bool group_handover_awaits_pause(queue_t *queue)
{
    queue_cluster_t *self = queue->cluster;
    if (self->former && self->former->client && self->group_handover &&
        queue->engine->now_ms < self->former_deadline_ms)
        host_poll_look_again(self->group_handover);
    else
        self->former = NULL;
    return self->former != NULL;
}

/*
 * Return whether the queue may still send message groups, or held messages of them. It does not count while its target
 * is full, since that must keep delivering to free space.
 */
static bool has_more_to_tell(const queue_t *queue)
{
    if (!queue->cluster->forwarder || !list_is_empty(&queue->delivery->group_owners))
        return true;
    return queue->delivery->groups && zhashx_size(queue->delivery->groups) > 0 && !forwarder_is_drained(queue) &&
           !forward_link_lacks_credit(queue->cluster->forwarder);
}

void group_handover_work(queue_t *queue)
{
    if (!queue->cluster->group_handover || !queue_is_serving(queue))
        return;
    bool is_done = host_poll_work(queue->cluster->group_handover);
    for (const queue_t *older = queue->older; older && is_done; older = older->older) {
        is_done = !has_more_to_tell(older);
        if (!is_done)
            host_poll_look_again(queue->cluster->group_handover);
    }
    if (!is_done)
        return;
    host_poll_destroy(&queue->cluster->group_handover);
    queue_save(queue);
    groups_unfreeze(queue);
}

zjms_err_t handle_group_handover(client_t *client, command_t *command)
{
    slice_t name = scan_str(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    buffer_t lists = {0};
    uint32_t list_count = 0;
    bool is_done = true, is_paused = false;
    for (const queue_t *queue = queue_newest(client->engine, name); queue; queue = queue->older) {
        is_done = is_done && !has_more_to_tell(queue);
        is_paused |= queue->is_paused;
        pack_array(&lists, 1);
        pack_uid(&lists, queue->cluster->partner);
        if (queue->cluster->group_handover)
            host_poll_pack_required(&lists, queue->cluster->group_handover);
        list_count += 1 + (queue->cluster->group_handover != NULL);
    }
    buffer_t *out = reply_when_synced(client->engine, reply_address_of(client, command), 3);
    pack_bool(out, is_done);
    pack_array(out, list_count);
    buffer_append(out, lists.data, lists.size);
    pack_bool(out, is_paused);
    buffer_free(&lists);
    return ZJMS_OK;
}

typedef struct {
    uint64_t queue;
    uint64_t serial;
} groups_args_t;

static void groups_answered(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    groups_args_t sent = ARGS_AS(groups_args_t, args);
    queue_t *queue = queue_find(host->engine, sent.queue);
    if (!queue || !queue->cluster->forwarder || queue->cluster->forwarder->forward_link.serial != sent.serial)
        return;
    if (err == ZJMS_OK && scan_bool(results))
        affinities_drop(queue);
    else
        queue->cluster->forwarder->forward_link.has_sent_groups = false; /* The target may serve again later. */
    queue_wake(queue);
}

void group_handover_send_groups(queue_t *queue, host_t *partner)
{
    struct forward_link *forward_link = &queue->cluster->forwarder->forward_link;
    if (forward_link->has_sent_groups || list_is_empty(&queue->delivery->group_owners))
        return;
    forward_link->has_sent_groups = true;
    buffer_t *out =
        host_call(partner, HOST_GROUPS, 2, groups_answered, ARGS(groups_args_t, queue->number, forward_link->serial));
    pack_uint(out, queue->cluster->target);
    affinities_pack(out, queue);
}

/* A former owner accepts none, since it may already have told the present owner that it has nothing more. */
zjms_err_t handle_groups(client_t *client, command_t *command)
{
    queue_t *target = queue_find(client->engine, scan_uint(&command->fields));
    bool is_accepted = target && queue_is_serving(target);
    if (is_accepted)
        affinities_scan(&command->fields, target);
    if (command->fields.failed)
        return error_malformed();
    pack_bool(reply_when_synced(client->engine, reply_address_of(client, command), 1), is_accepted);
    return ZJMS_OK;
}

void group_handover_pass_groups(queue_t *queue, queue_t *holder)
{
    if (list_is_empty(&queue->delivery->group_owners) || !queue_is_serving(holder))
        return;
    buffer_t packed = {0};
    affinities_pack(&packed, queue);
    affinities_drop(queue);
    scan_t scan = scan_of(buffer_slice(&packed));
    affinities_scan(&scan, holder);
    buffer_free(&packed);
}

/* group handover = nil | [host...] */
void group_handover_pack(buffer_t *out, const queue_t *queue)
{
    if (queue->cluster->group_handover)
        host_poll_pack_required(out, queue->cluster->group_handover);
    else
        pack_nil(out);
}

void group_handover_restore(queue_t *queue, scan_t *scan)
{
    if (scan_nil(scan))
        return;
    groups_freeze(queue);
    scan_required(host_poll_open(queue, &kind, GRACE_MS), scan, true);
}
