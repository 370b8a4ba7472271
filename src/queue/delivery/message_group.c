#include "queue/delivery/message_group.h"

#include "queue/delivery/selector_cursor.h"

enum { IDLE_LIMIT = 16384 };

typedef struct {
    affinity_t affinity;
    queue_t *queue;
    consumer_t *consumer;
    list_t consumer_link;
    list_t idle_link;
    uint64_t held;
    uint64_t reserved_end; /* This is the position after the last of its reserved messages. */
    bool was_seen;
    bool has_blocked;
    /* While any messages await redelivery, the owner gets no more, but stays the owner while any is held. */
    uint64_t delayed;
} group_t;

static group_t *find(const queue_t *queue, uint64_t key)
{
    return queue->delivery->groups && key != 0 ? map_find_number(queue->delivery->groups, key) : NULL;
}

static void leave_idle(group_t *self)
{
    self->queue->engine->delivery->idle_group_count -= list_is_linked(&self->idle_link);
    list_remove(&self->idle_link);
}

static void destroy(group_t *self)
{
    leave_idle(self);
    list_remove(&self->consumer_link);
    zhashx_delete(self->queue->delivery->groups, &self->affinity.key);
    free(self);
}

static bool has_reserved(const group_t *self)
{
    return self->consumer && ranges_at(&self->consumer->reserved, 0).from < self->reserved_end;
}

/* Detach the message group from its consumer. The consumer's reserved messages must then be scanned again. */
static void detach(group_t *self)
{
    if (has_reserved(self))
        cursors_offer_all(self->queue, &self->consumer->reserved);
    list_remove(&self->consumer_link);
    self->consumer = NULL;
    self->reserved_end = 0;
}

static void unblock(group_t *self)
{
    if (self->has_blocked)
        cursors_offer_all(self->queue, &self->queue->delivery->blocked);
    self->has_blocked = false;
}

static void disown(group_t *self)
{
    detach(self);
    affinity_clear(&self->affinity);
    self->was_seen = false;
    if (self->held > 0)
        return;
    unblock(self);
    destroy(self);
}

static void give_to(group_t *self, consumer_t *consumer)
{
    affinity_set(&self->affinity, consumer);
    self->consumer = consumer;
    list_append(&consumer->groups, &self->consumer_link);
}

static void reserve(group_t *self, uint64_t from, uint64_t to)
{
    consumer_t *consumer = self->consumer;
    ranges_add_roughly(&consumer->reserved, from, to);
    self->reserved_end = MAX(self->reserved_end, to);
    list_append(&consumer->cursor->reserving, &consumer->reserving_link);
    cursor_wake(consumer->cursor);
}

bool group_is_free(queue_t *queue, uint64_t key, page_slice_t slice)
{
    group_t *self = find(queue, key);
    uint64_t from = page_slice_position(slice);
    if (!self && !queue->delivery->are_groups_frozen)
        return true;
    bool is_wanted = self && self->consumer;
    for (uint32_t i = 0; i < slice.count && is_wanted; i++)
        is_wanted =
            page_matches(slice.page, slice.index + i, self->consumer->cursor->selector, &queue->engine->work_budget);
    if (is_wanted) {
        reserve(self, from, from + slice.count);
        return false;
    }
    if (!queue->delivery->are_groups_frozen && self->held == 0 && (self->consumer || !self->affinity.page)) {
        disown(self);
        return true;
    }
    ranges_add_roughly(&queue->delivery->blocked, from, from + slice.count);
    if (self)
        self->has_blocked = true;
    return false;
}

bool group_is_open_to(const consumer_t *consumer, uint64_t key)
{
    const group_t *self = find(consumer->queue, key);
    return self ? self->consumer == consumer && !has_reserved(self)
                : key == 0 || !consumer->queue->delivery->are_groups_frozen;
}

bool group_belongs_to(const consumer_t *consumer, uint64_t key)
{
    const group_t *self = find(consumer->queue, key);
    return self && self->consumer == consumer;
}

bool group_is_settled_on(const consumer_t *consumer, uint64_t key)
{
    return group_belongs_to(consumer, key) && find(consumer->queue, key)->was_seen;
}

static group_t *make(queue_t *queue, uint64_t key)
{
    if (!queue->delivery->groups)
        queue->delivery->groups = map_by_number();
    group_t *self = NEW(group_t);
    self->affinity.key = key;
    self->queue = queue;
    /* Its messages may have been blocked while the message groups were frozen. */
    self->has_blocked = queue->delivery->are_groups_frozen;
    zhashx_insert(queue->delivery->groups, &self->affinity.key, self);
    return self;
}

void group_hold(queue_t *queue, const delivery_range_t *range, consumer_t *consumer)
{
    if (range->group == 0)
        return;
    group_t *self = find(queue, range->group);
    if (!self)
        self = make(queue, range->group);
    leave_idle(self);
    self->held += range->count;
    if (consumer && !self->consumer)
        give_to(self, consumer);
}

void group_note_seen(engine_t *engine, const delivery_range_t *range)
{
    const queue_t *queue = range->group != 0 ? queue_find(engine, range->queue) : NULL;
    group_t *self = queue ? find(queue, range->group) : NULL;
    if (self && self->consumer)
        self->was_seen = true;
}

static void become_idle(group_t *self)
{
    engine_t *engine = self->queue->engine;
    list_append(&engine->delivery->idle_groups, &self->idle_link);
    if (++engine->delivery->idle_group_count > IDLE_LIMIT)
        disown(LIST_FRONT(&engine->delivery->idle_groups, group_t, idle_link));
}

void group_release(queue_t *queue, const delivery_range_t *range, group_release_t how)
{
    group_t *self = find(queue, range->group);
    if (!self)
        return;
    self->held -= range->count;
    self->was_seen = self->affinity.page && (self->was_seen || how == GROUP_SETTLED);
    if (self->held > 0)
        return;
    unblock(self);
    if (self->was_seen && self->delayed == 0)
        become_idle(self);
    else
        disown(self);
}

void group_pause(queue_t *queue, const delivery_range_t *range)
{
    group_t *self = find(queue, range->group);
    if (!self)
        return;
    detach(self);
    self->delayed += range->count;
}

void group_end_pause(queue_t *queue, const delivery_range_t *range)
{
    group_t *self = find(queue, range->group);
    if (!self || (self->delayed -= range->count) > 0)
        return;
    consumer_t *consumer = affinity_consumer(&self->affinity);
    if (consumer && !self->consumer)
        group_return_to(&self->affinity, consumer);
}

void group_resume(consumer_t *consumer, const delivery_range_t *range)
{
    group_t *self = range->queue == consumer->queue->number ? find(consumer->queue, range->group) : NULL;
    if (!self || self->consumer)
        return;
    group_return_to(&self->affinity, consumer);
}

bool groups_are_in_doubt(const queue_t *queue)
{
    return !ranges_are_empty(&queue->delivery->blocked) &&
           (queue->delivery->are_groups_frozen || affinities_are_in_doubt(queue));
}

affinity_t *group_affinity(queue_t *queue, uint64_t key)
{
    group_t *self = find(queue, key);
    if (!self) {
        self = make(queue, key);
        become_idle(self);
    }
    self->was_seen = true;
    return &self->affinity;
}

bool group_is_held(const affinity_t *affinity)
{
    return CONTAINER_OF(affinity, const group_t, affinity)->held > 0;
}

void group_return_to(affinity_t *affinity, consumer_t *consumer)
{
    group_t *self = CONTAINER_OF(affinity, group_t, affinity);
    if (self->delayed > 0) {
        affinity_set(affinity, consumer);
        return;
    }
    give_to(self, consumer);
    self->was_seen = true;
    unblock(self);
}

void group_disown(affinity_t *affinity)
{
    disown(CONTAINER_OF(affinity, group_t, affinity));
}

void groups_leave(consumer_t *consumer)
{
    /*
     * A remote consumer also leaves when its link is cut, and any consumer does when the queue moves. Those may return.
     */
    bool may_return = !consumer->is_cancelled && (consumer->ops->is_remote || consumer->queue->ops->is_outbox);
    LIST_EACH (group_t, group, &consumer->groups, consumer_link) {
        if (may_return) {
            detach(group);
            group->was_seen = true;
        } else {
            disown(group);
        }
    }
    affinities_leave(consumer);
    cursors_offer_all(consumer->queue, &consumer->reserved);
}

void groups_destroy(queue_t *queue)
{
    if (!queue->delivery->groups)
        return;
    zlistx_t *groups = must_have(zhashx_values(queue->delivery->groups));
    for (group_t *group = zlistx_first(groups); group; group = zlistx_next(groups))
        destroy(group);
    zlistx_destroy(&groups);
    zhashx_destroy(&queue->delivery->groups);
}

void groups_freeze(queue_t *queue)
{
    queue->delivery->are_groups_frozen = true;
}

void groups_unfreeze(queue_t *queue)
{
    queue->delivery->are_groups_frozen = false;
    cursors_offer_all(queue, &queue->delivery->blocked);
}
