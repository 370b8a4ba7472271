#include "queue/queue.h"

#include "base/config/foreign.h"
#include "queue/affinity.h"
#include "queue/backlog.h"
#include "queue/canvass.h"
#include "queue/consumer.h"
#include "queue/debt.h"
#include "queue/forward.h"
#include "queue/group.h"
#include "queue/host.h"
#include "queue/inheritance.h"
#include "queue/job.h"
#include "queue/journal.h"
#include "queue/lend.h"
#include "queue/rest.h"
#include "queue/room.h"
#include "queue/span.h"
#include "queue/subscription.h"
#include "queue/transfer.h"

enum { RECORD_FIELDS = 10 };

/* The map borrows its key from the newest. */
static void set_newest(engine_t *engine, const char *name, queue_t *newest)
{
    zhashx_delete(engine->queues_by_name, name);
    if (newest)
        zhashx_insert(engine->queues_by_name, newest->name, newest);
}

/* Records are not restored in the order of their numbers. */
static void join_namesakes(queue_t *self)
{
    self->older = zhashx_lookup(self->engine->queues_by_name, self->name);
    for (; self->older && self->older->number > self->number; self->older = self->older->older)
        self->newer = self->older;
    if (self->older)
        self->older->newer = self;
    if (self->newer)
        self->newer->older = self;
    else
        set_newest(self->engine, self->name, self);
}

static void leave_namesakes(queue_t *self)
{
    if (self->older) {
        self->older->newer = self->newer;
        queue_wake(self->older);
    }
    if (self->newer)
        self->newer->older = self->older;
    else
        set_newest(self->engine, self->name, self->older);
}

static queue_t *make(engine_t *engine, uint64_t number, slice_t name, queue_role_t role)
{
    queue_t *self = NEW(queue_t);
    self->engine = engine;
    self->number = number;
    self->name = text_copy(name);
    self->role = role;
    self->policy = name_is_queue(name) ? engine->driver.policy(engine->driver.user, self->name) : POLICY_DEFAULTS;
    if (name_is_dead_letters(name))
        self->policy.max_deliveries = 0;
    list_t *lists[] = {&self->rests, &self->loans,      &self->grants,       &self->consumers,
                       &self->views, &self->open_views, &self->awake_views,  &self->indexes,
                       &self->jobs,  &self->transfers,  &self->inheritances, &self->group_owners};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    backlog_open(self);
    list_append(&engine->queues, &self->link);
    zhashx_insert(engine->queues_by_number, &self->number, self);
    if (role != ROLE_BORROWED)
        join_namesakes(self);
    return self;
}

queue_t *queue_new(engine_t *engine, slice_t name, queue_role_t role)
{
    queue_t *self = make(engine, engine_number(engine), name, role);
    queue_save(self);
    return self;
}

void queue_destroy(queue_t *self)
{
    jobs_abandon(self);
    forwarder_destroy(self);
    debt_destroy(self);
    loans_destroy(self, false);
    rests_destroy(self, false);
    grants_forget_queue(self);
    transfers_destroy(self, false);
    inheritances_destroy(self, false);
    affinities_destroy(self, false);
    canvass_destroy(&self->succession);
    deque_free(&self->sources);
    groups_destroy(self);
    backlog_close(self);
    if (self->subscription)
        subscription_destroy(self->subscription);
    ranges_free(&self->busy);
    ranges_free(&self->absent);
    ranges_free(&self->blocked);
    ranges_free(&self->untidy);
    list_remove(&self->link);
    list_remove(&self->awake_link);
    list_remove(&self->record.link);
    zhashx_delete(self->engine->queues_by_number, &self->number);
    if (self->role != ROLE_BORROWED)
        leave_namesakes(self);
    free(self->name);
    free(self->successor);
    free(self);
}

static record_key_t key_of(const queue_t *self)
{
    return record_key("%" PRIu64, self->number);
}

void queue_delete(queue_t *self)
{
    LIST_EACH (consumer_t, consumer, &self->consumers, queue_link)
        consumer_end(consumer, error_set(ZJMS_EDESTINATION, "%s was deleted", self->name));
    loans_destroy(self, true);
    rests_destroy(self, true);
    transfers_destroy(self, true);
    inheritances_destroy(self, true);
    affinities_destroy(self, true);
    pack_uint(journal_change(self->engine, CHANGE_DROP, 1), self->number);
    journal_unset(self->engine, RECORD_QUEUE, slice_of(key_of(self).text));
    queue_destroy(self);
}

/* record = [number, name, role, declared, [[horizon, suspect]...], partner, target, successor, subscription, debt,
 * moves] */
static void write_record(record_t *record)
{
    queue_t *self = CONTAINER_OF(record, queue_t, record);
    buffer_t value = {0};
    pack_array(&value, RECORD_FIELDS + 1);
    pack_uint(&value, self->number);
    pack_text(&value, self->name);
    pack_uint(&value, self->role);
    pack_bool(&value, self->is_declared);
    pack_array(&value, PRIORITY_COUNT);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++) {
        pack_array(&value, 2);
        pack_uint(&value, self->levels[i].horizon);
        pack_uint(&value, self->levels[i].suspect);
    }
    pack_uid(&value, self->partner);
    pack_uint(&value, self->target);
    pack_text(&value, self->successor);
    subscription_pack(&value, self->subscription);
    debt_pack(&value, self);
    forward_pack(&value, self);
    journal_set(self->engine, RECORD_QUEUE, slice_of(key_of(self).text), &value, NEVER);
}

void queue_save(queue_t *self)
{
    journal_touch(self->engine, &self->record, write_record);
}

static void restore_levels(queue_t *self, scan_t *scan)
{
    if (scan_array(scan) != PRIORITY_COUNT)
        scan_fail(scan);
    for (level_t *level = self->levels; level < self->levels + PRIORITY_COUNT; level++) {
        uint32_t unknown_fields = scan_fields(scan, 2);
        level->cleared = level->horizon = scan_uint(scan);
        level->suspect = scan_uint(scan);
        scan_skip(scan, unknown_fields);
        if (self->engine->config.delivery_logs_lost && level->horizon > level->suspect) {
            level->suspect = level->horizon;
            queue_save(self);
        }
    }
}

zjms_err_t queue_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, RECORD_FIELDS);
    uint64_t number = scan_uint(&scan);
    slice_t name = scan_str(&scan);
    queue_role_t role = (queue_role_t)scan_uint_up_to(&scan, ROLE_BORROWED);
    if (scan.failed || queue_find(engine, number))
        return error_set(ZJMS_ECORRUPT, "a queue's record cannot be read");
    queue_t *self = make(engine, number, name, role);
    engine->last_number = MAX(engine->last_number, number);
    self->is_declared = scan_bool(&scan);
    restore_levels(self, &scan);
    self->partner = scan_uid(&scan);
    self->target = scan_uint(&scan);
    self->successor = text_copy(scan_str_or_nil(&scan));
    subscription_restore(self, &scan);
    debt_restore(self, &scan);
    forward_restore(self, &scan);
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of %s cannot be read", self->name) : ZJMS_OK;
}

void queue_announce(queue_t *self, bool exists)
{
    announcement_t announcement = {
        .name = self->name, .exists = exists, .declared = self->is_declared, .owner = self->engine->config.host};
    if (self->subscription) {
        definition_describe(&self->subscription->definition, &announcement);
        announcement.is_pending = self->subscription->is_pending;
        announcement.has_late_hosts = !roll_call_is_complete(&self->subscription->roll_call);
    } else if (!name_is_queue(slice_of(self->name)) || name_is_temporary(slice_of(self->name))) {
        return;
    }
    self->ticket = announce(self->engine, &announcement);
}

zjms_err_t queue_check_room(engine_t *engine)
{
    return engine_check_count(engine, zhashx_size(engine->queues_by_number), "queues");
}

queue_t *queue_take_over(engine_t *engine, slice_t name)
{
    queue_t *self = queue_newest(engine, name);
    if (self && self->role == ROLE_HOLDER)
        return self;
    if (!self || self->target != 0 || !list_is_empty(&self->transfers))
        return queue_new(engine, name, ROLE_HOLDER);
    /* No message of this outbox has gone ahead, so none can come back behind the rest. */
    forwarder_destroy(self);
    self->role = ROLE_HOLDER;
    self->partner = (uid128_t){0};
    queue_save(self);
    return self;
}

static zjms_err_t open_holder(engine_t *engine, slice_t name, bool must, queue_t **self_p)
{
    *self_p = queue_named(engine, name);
    if (*self_p)
        return ZJMS_OK;
    if (!name_is_queue(name) || name_is_temporary(name))
        return error_set(ZJMS_EDESTINATION, "%.*s no longer exists", SLICE_ARGS(name));
    char text[NAME_BUFFER_SIZE];
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(name));
    policy_t policy = engine->driver.policy(engine->driver.user, text);
    if (!must && !policy.literal_names && foreign_check(name) != ZJMS_OK)
        return ZJMS_EDESTINATION;
    if (!must && !name_is_dead_letters(name) && !policy.auto_create)
        return error_set(ZJMS_EDESTINATION,
                         "%s does not exist and auto_create is off; make it with \"zjms-admin queue create\"", text);
    if (!must && queue_check_room(engine) != ZJMS_OK)
        return ZJMS_ERESOURCE;
    *self_p = queue_take_over(engine, name);
    queue_announce(*self_p, true);
    return ZJMS_OK;
}

zjms_err_t queue_open(engine_t *engine, slice_t name, queue_t **self_p)
{
    return open_holder(engine, name, false, self_p);
}

zjms_err_t queue_route(engine_t *engine, slice_t name, bool must, queue_t **self_p)
{
    /* The oldest has this host's earlier sends, or knows where they went. */
    if ((*self_p = queue_oldest(queue_newest(engine, name))))
        return ZJMS_OK;
    if (!host_owning(engine, name))
        return open_holder(engine, name, must, self_p);
    *self_p = queue_new(engine, name, ROLE_OUTBOX);
    subscription_apply_policy(*self_p);
    forwarder_review(*self_p);
    return ZJMS_OK;
}

static void wake_numbered(engine_t *engine, slice_t data)
{
    scan_t scan = scan_of(data);
    queue_t *self = queue_find(engine, scan_uint(&scan));
    if (self)
        queue_wake(self);
}

void queue_wake_when_synced(queue_t *self)
{
    pack_uint(journal_then(self->engine, wake_numbered), self->number);
}
