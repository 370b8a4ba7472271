#include "queue/backlog/queue.h"

#include "base/config/foreign.h"
#include "queue/backlog/backlog.h"
#include "queue/backlog/drop_log.h"
#include "queue/backlog/failure_note.h"
#include "queue/backlog/max_age.h"
#include "queue/core/client.h"
#include "queue/core/write_batch.h"

enum { RECORD_FIELDS = 10 };

static void set_newest(engine_t *engine, slice_t name, queue_t *newest)
{
    key_table_t *table = &engine->backlog->queues_by_name;
    const queue_t *former = key_table_lookup(table, name);
    if (former)
        key_table_remove(table, former);
    if (newest && !key_table_add(table, newest, key_table_hash(table, name)))
        abort();
}

void queue_preload_for(engine_t *engine, const batch_t *batch, slice_t next)
{
    const key_table_t *table = &engine->backlog->queues_by_name;
    if (next.data)
        __builtin_prefetch(key_table_first_slot(table, key_table_hash(table, next)));
    const queue_t *self = key_table_guess(table, key_table_hash(table, batch->envelope.destination));
    if (!self)
        return;
    memory_preload(self->name_text, batch->envelope.destination.size);
    queue_preload(self, PRIORITY_COUNT - 1U - batch->envelope.priority);
}

/* Records are not restored in the order of their numbers. */
static void join_name_chain(queue_t *self)
{
    self->older = queue_newest(self->engine, self->key);
    for (; self->older && self->older->number > self->number; self->older = self->older->older)
        self->newer = self->older;
    if (self->older)
        self->older->newer = self;
    if (self->newer)
        self->newer->older = self;
    else
        set_newest(self->engine, self->key, self);
}

static void leave_name_chain(queue_t *self)
{
    if (self->older) {
        self->older->newer = self->newer;
        queue_wake(self->older);
    }
    if (self->newer)
        self->newer->older = self->older;
    else
        set_newest(self->engine, self->key, self->older);
}

policy_t queue_policy_for(engine_t *engine, const char *name)
{
    policy_t policy =
        name_is_queue(slice_of(name)) ? engine->driver.policy(engine->driver.user, name) : POLICY_DEFAULTS;
    if (name_is_dead_letters(slice_of(name)))
        policy.max_deliveries = 0;
    return policy;
}

static queue_t *make(engine_t *engine, uint64_t number, slice_t name, queue_role_t role)
{
    queue_t *self = must_have(calloc(1, sizeof *self + name.size + 1));
    self->engine = engine;
    self->number = number;
    self->name = memcpy(self->name_text, name.data, name.size);
    self->key = slice_of(self->name);
    self->role = role;
    list_init(&self->message_indexes);
    self->policy = queue_policy_for(engine, self->name);
    self->ops = engine->backlog->hooks->queue_new(self);
    backlog_open(self);
    list_append(&engine->backlog->queues, &self->link);
    zhashx_insert(engine->backlog->queues_by_number, &self->number, self);
    if (role != ROLE_PROXY)
        join_name_chain(self);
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
    self->engine->backlog->hooks->queue_destroy(self);
    backlog_close(self);
    max_age_reset(self);
    failure_notes_free(self);
    list_remove(&self->drop_log.link);
    ranges_free(&self->busy);
    ranges_free(&self->absent);
    ranges_free(&self->to_recheck);
    list_remove(&self->link);
    list_remove(&self->awake_link);
    list_remove(&self->record.link);
    zhashx_delete(self->engine->backlog->queues_by_number, &self->number);
    if (self->role != ROLE_PROXY)
        leave_name_chain(self);
    self->engine->backlog->likely_queue = NULL;
    free(self->successor);
    free(self);
}

static record_key_t key_of(const queue_t *self)
{
    return record_key("%" PRIu64, self->number);
}

void queue_delete(queue_t *self)
{
    drop_log_flush(self);
    failure_notes_clear(self);
    self->engine->backlog->hooks->queue_delete(self);
    pack_uint(write_batch_change(self->engine, CHANGE_DROP, 1), self->number);
    write_batch_unset_record(self->engine, RECORD_QUEUE, slice_of(key_of(self).text));
    queue_destroy(self);
}

/*
 * record = [number, name, role, declared, [[delivery limit, suspect]...], partner, target, successor, subscription,
 * remote acks, moves, paused]
 */
static void write_record(engine_record_t *record)
{
    queue_t *self = CONTAINER_OF(record, queue_t, record);
    buffer_t value = {0};
    pack_array(&value, RECORD_FIELDS + 2);
    pack_uint(&value, self->number);
    pack_text(&value, self->name);
    pack_uint(&value, self->role);
    pack_bool(&value, self->is_declared);
    pack_array(&value, PRIORITY_COUNT);
    for (unsigned i = 0; i < PRIORITY_COUNT; i++) {
        pack_array(&value, 2);
        pack_uint(&value, self->levels[i].delivery_limit);
        pack_uint(&value, self->levels[i].suspect);
    }
    self->engine->backlog->hooks->queue_pack(&value, self);
    pack_bool(&value, self->is_paused);
    write_batch_set_record(self->engine, RECORD_QUEUE, slice_of(key_of(self).text), &value, NEVER);
}

void queue_save(queue_t *self)
{
    write_batch_touch_record(self->engine, &self->record, write_record);
}

static void restore_levels(queue_t *self, scan_t *scan)
{
    if (scan_array(scan) != PRIORITY_COUNT)
        scan_fail(scan);
    for (level_t *level = self->levels; level < self->levels + PRIORITY_COUNT; level++) {
        uint32_t unknown_fields = scan_fields(scan, 2);
        level->synced_limit = level->delivery_limit = scan_uint(scan);
        level->suspect = scan_uint(scan);
        scan_skip(scan, unknown_fields);
        if (self->engine->config.delivery_logs_lost && level->delivery_limit > level->suspect) {
            level->suspect = level->delivery_limit;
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
    queue_role_t role = (queue_role_t)scan_uint_up_to(&scan, ROLE_PROXY);
    if (scan.failed || queue_find(engine, number))
        return error_set(ZJMS_ECORRUPT, "a queue's record cannot be read");
    queue_t *self = make(engine, number, name, role);
    engine_note_number(engine, number);
    self->is_declared = scan_bool(&scan);
    restore_levels(self, &scan);
    engine->backlog->hooks->queue_restore(self, &scan);
    self->is_paused = scan_more(&scan) && scan_bool(&scan);
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of %s cannot be read", self->name) : ZJMS_OK;
}

void queue_announce(queue_t *self, bool exists)
{
    announcement_t announcement = {
        .name = self->name, .exists = exists, .declared = self->is_declared, .owner = self->engine->config.host};
    if (self->subscription) {
        self->engine->backlog->hooks->describe_subscription(self, &announcement);
    } else if (!name_is_queue(slice_of(self->name)) || name_is_temporary(slice_of(self->name))) {
        return;
    }
    self->ticket = announce(self->engine, &announcement);
}

queue_title_t queue_title(const queue_t *self)
{
    queue_title_t title;
    announcement_t facts = {0};
    self->engine->backlog->hooks->describe_subscription(self, &facts);
    if (facts.subscription_name)
        snprintf(title.text, sizeof title.text, "subscription %.100s%s%.100s on %s", facts.subscription_name,
                 facts.client_id ? " of client id " : "", facts.client_id ? facts.client_id : "", facts.topic);
    else
        snprintf(title.text, sizeof title.text, "%s", self->name);
    return title;
}

uid128_t queue_subscription_id(slice_t name)
{
    size_t start = strlen(NAME_SUBSCRIPTION);
    uid128_t id;
    return slice_starts_with(name, NAME_SUBSCRIPTION) && uid_parse((slice_t){name.data + start, name.size - start}, &id)
               ? id
               : (uid128_t){0};
}

zjms_err_t queue_check_count(engine_t *engine)
{
    return engine_check_count(engine, zhashx_size(engine->backlog->queues_by_number), "queues");
}

queue_t *queue_take_over(engine_t *engine, slice_t name)
{
    queue_t *self = queue_newest(engine, name);
    if (self && self->role == ROLE_LOCAL)
        return self;
    if (!self || !engine->backlog->hooks->reclaim_outbox(self))
        return queue_new(engine, name, ROLE_LOCAL);
    queue_set_role(self, ROLE_LOCAL);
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
    if (!must && queue_check_count(engine) != ZJMS_OK)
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
    /* The oldest queue has this host's earlier sends, or knows where they went. */
    if ((*self_p = queue_oldest(queue_newest(engine, name))))
        return ZJMS_OK;
    *self_p = engine->backlog->hooks->open_outbox(engine, name);
    return *self_p ? ZJMS_OK : open_holder(engine, name, must, self_p);
}

static void wake_numbered(engine_t *engine, slice_t args)
{
    queue_t *self = queue_find(engine, ARGS_AS(uint64_t, args));
    if (self)
        queue_wake(self);
}

void queue_wake_when_synced(queue_t *self)
{
    on_sync(self->engine, wake_numbered, ARGS(uint64_t, self->number));
}

void queue_set_ops(queue_t *self, const queue_ops_t *ops)
{
    queue_offer_fresh(self);
    self->ops = ops;
}

void queue_set_policy(queue_t *self, policy_t policy)
{
    self->policy = policy;
    max_age_reset(self);
    if (self->count > 0)
        queue_wake(self);
}

void queue_set_role(queue_t *self, queue_role_t role)
{
    self->role = role;
    queue_save(self);
}

void queue_set_paused(queue_t *self, bool is_paused)
{
    self->is_paused = is_paused;
    queue_save(self);
}

void queue_declare(queue_t *self)
{
    self->is_declared = true;
    queue_save(self);
}

void queue_merge_into(queue_t *self, const char *successor)
{
    self->successor = text_copy(slice_of(successor));
    queue_save(self);
}

void queue_restore_successor(queue_t *self, scan_t *scan)
{
    self->successor = text_copy(scan_str_or_nil(scan));
}
