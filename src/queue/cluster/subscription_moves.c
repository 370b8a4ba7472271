/* Applies the directory's news about subscriptions: those that are created, deleted, merged or given a new owner. */
#include "queue/backlog/drop_log.h"
#include "queue/backlog/queue.h"
#include "queue/binding/consume.h"
#include "queue/binding/subscription.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/group_handover.h"
#include "queue/hosts/host.h"
#include "queue/values/snapshot.h"

/* Another subscription with the same key has won, so this one's queue now only forwards to it. */
static void merge_into(subscription_t *self, const subscription_t *winner)
{
    queue_t *queue = self->queue;
    queue_announce(queue, false);
    subscription_destroy(self);
    queue_merge_into(queue, winner->name);
    forwarder_review(queue);
}

static void merge_competitors(const subscription_t *winner)
{
    for (subscription_t *loser = winner->next_with_key, *next; loser; loser = next) {
        next = loser->next_with_key;
        /* One user must not get another's messages, so those stay where an administrator can find them. */
        const char *user = winner->definition.user;
        if (loser->queue && (!user || text_equals(user, loser->definition.user)))
            merge_into(loser, winner);
    }
}

static bool is_news(const engine_t *engine, const subscription_t *known, const announcement_t *facts)
{
    if (!facts->exists)
        return known != NULL;
    if (known && uid_equals(known->owner, facts->owner))
        return false;
    /* If this host is named as the owner of one that was not reassigned to it, it had it before and has deleted it. */
    return facts->is_reassigned || !uid_equals(facts->owner, engine->config.host);
}

void engine_set_subscription(engine_t *self, const announcement_t *announcement)
{
    subscription_t *known = subscription_named(self, announcement->name);
    if (known && !known->queue && announcement->exists && known->is_pending != announcement->is_pending) {
        subscription_set_pending(known, announcement->is_pending);
        merge_competitors(subscription_find(self, &known->definition.key));
        consumers_bind_soon(self);
    }
    if (!is_news(self, known, announcement))
        return;
    /*
     * A former owner has deleted it. That is final for a durable subscription, which is deleted only on request. A
     * non-durable one was deleted only because its consumers moved away, so it is announced again.
     */
    if (known && known->queue && !announcement->exists) {
        if (known->definition.key.is_durable) {
            queue_log_deletion(known->queue, "because its former owner had deleted it", "");
            subscription_remove(known);
        } else {
            queue_announce(known->queue, true);
        }
        return;
    }
    /* After a restart every subscription is news, but only one that is pending and has no outbox here is new. */
    bool is_new = !known && announcement->is_pending && !queue_newest(self, slice_of(announcement->name));
    if (known)
        subscription_destroy(known);
    subscription_t *added = announcement->exists ? subscription_new(self, announcement) : NULL;
    bool is_ours = added && uid_equals(added->owner, self->config.host);
    const host_t *former = host_owning(self, slice_of(announcement->name));
    engine_set_owner(self, announcement->name, added && !is_ours ? added->owner : (uid128_t){0});
    if (is_ours) {
        subscription_adopt(added, announcement->has_late_hosts);
        group_handover_begin(added->queue, former);
    }
    if (added && is_new)
        snapshot_seed(added);
    for (queue_t *queue = queue_newest(self, slice_of(announcement->name)); queue; queue = queue->older)
        subscription_apply_policy(queue);
    if (added)
        merge_competitors(subscription_find(self, &added->definition.key));
    consumers_bind_soon(self);
}
