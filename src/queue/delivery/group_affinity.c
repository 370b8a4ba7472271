#include "queue/delivery/group_affinity.h"

#include "queue/core/write_batch.h"
#include "queue/delivery/message_group.h"

enum { PAGE_SLOTS = 64, ASK_AGAIN_MS = 100, DOUBT_MS = 1000, CUT_OFF_GRACE_MS = 5000, CUT_OFF_LOOK_MS = 1000 };

/* This is a consumer that owns message groups of a queue. */
typedef struct group_owner {
    queue_t *queue;
    list_t link;
    consumer_id_t id;
    consumer_t *consumer; /* This is NULL while the consumer is away. */
    list_t affinities;
    struct affinity_page *open_page;
    engine_timer_t timer;
    int64_t left_ms;
    int64_t heard_ms; /* This is when its host last said that it exists. */
    uint64_t question;
} owner_t;

/*
 * An affinity page is one record for several message groups. So a new message group needs neither a row of its own nor
 * a rewrite of all the others.
 */
typedef struct affinity_page {
    owner_t *owner;
    engine_record_t record;
    uint64_t number; /* This is 0 until the page is stored. */
    uint32_t used;
    uint32_t live;
    uint64_t keys[PAGE_SLOTS]; /* A key is 0 where a message group was removed. */
} affinity_page_t;

static timer_fn look_for_owner;

static void id_pack(buffer_t *out, const consumer_id_t *id)
{
    pack_array(out, 3);
    pack_uid(out, id->host);
    pack_uid(out, id->connection);
    pack_uint(out, id->number);
}

static consumer_id_t id_scan(scan_t *scan)
{
    uint32_t unknown_fields = scan_fields(scan, 3);
    consumer_id_t id = {.host = scan_uid(scan)};
    id.connection = scan_uid(scan);
    id.number = scan_uint(scan);
    scan_skip(scan, unknown_fields);
    return id;
}

static owner_t *owner_find(const queue_t *queue, const consumer_id_t *id)
{
    LIST_EACH (owner_t, owner, &queue->delivery->group_owners, link)
        if (owner->id.number == id->number && uid_equals(owner->id.connection, id->connection) &&
            uid_equals(owner->id.host, id->host))
            return owner;
    return NULL;
}

static void look_in(owner_t *self, int64_t delay_ms)
{
    engine_t *engine = self->queue->engine;
    timer_set(&engine->timers, &self->timer, engine->now_ms + delay_ms, look_for_owner);
}

static void go_away(owner_t *self)
{
    if (self->consumer)
        self->consumer->group_owner = NULL;
    self->consumer = NULL;
    self->left_ms = self->heard_ms = self->queue->engine->now_ms;
    look_in(self, 0);
}

static owner_t *owner_open(queue_t *queue, const consumer_id_t *id)
{
    owner_t *self = owner_find(queue, id);
    if (self)
        return self;
    self = NEW(owner_t);
    self->queue = queue;
    self->id = *id;
    list_init(&self->affinities);
    list_append(&queue->delivery->group_owners, &self->link);
    go_away(self);
    return self;
}

/* The owner must have no message groups left. */
static void owner_destroy(owner_t *self)
{
    if (self->consumer)
        self->consumer->group_owner = NULL;
    timer_cancel(&self->queue->engine->timers, &self->timer);
    list_remove(&self->link);
    free(self);
}

static void come_back(owner_t *self, consumer_t *consumer)
{
    if (self->consumer)
        self->consumer->group_owner = NULL;
    self->consumer = consumer;
    self->question = 0;
    consumer->group_owner = self;
    timer_cancel(&consumer->engine->timers, &self->timer);
    LIST_EACH (affinity_t, affinity, &self->affinities, link)
        group_return_to(affinity, consumer);
}

/* record = [queue, consumer id, [message group...]] */
static void write_record(engine_record_t *record)
{
    affinity_page_t *self = CONTAINER_OF(record, affinity_page_t, record);
    const queue_t *queue = self->owner->queue;
    buffer_t value = {0};
    if (self->number == 0)
        self->number = engine_number(queue->engine);
    pack_array(&value, 3);
    pack_uint(&value, queue->number);
    id_pack(&value, &self->owner->id);
    pack_array(&value, self->live);
    for (uint32_t i = 0; i < self->used; i++)
        if (self->keys[i] != 0)
            pack_uint(&value, self->keys[i]);
    write_batch_set_record(queue->engine, RECORD_AFFINITY, slice_of(record_key("%" PRIu64, self->number).text), &value,
                           NEVER);
}

static void leave_page(affinity_t *self, bool from_store_too)
{
    affinity_page_t *page = self->page;
    engine_t *engine = page->owner->queue->engine;
    list_remove(&self->link);
    self->page = NULL;
    page->keys[self->slot] = 0;
    if (--page->live > 0) {
        if (from_store_too)
            write_batch_touch_record(engine, &page->record, write_record);
        return;
    }
    if (from_store_too && page->number != 0)
        write_batch_unset_record(engine, RECORD_AFFINITY, slice_of(record_key("%" PRIu64, page->number).text));
    if (page->owner->open_page == page)
        page->owner->open_page = NULL;
    list_remove(&page->record.link);
    free(page);
}

consumer_t *affinity_consumer(const affinity_t *self)
{
    return self->page ? self->page->owner->consumer : NULL;
}

void affinity_clear(affinity_t *self)
{
    if (self->page)
        leave_page(self, true);
}

static void join_page(affinity_t *self, owner_t *owner)
{
    if (!owner->open_page || owner->open_page->used == PAGE_SLOTS) {
        owner->open_page = NEW(affinity_page_t);
        owner->open_page->owner = owner;
    }
    self->page = owner->open_page;
    self->slot = self->page->used++;
    self->page->keys[self->slot] = self->key;
    self->page->live++;
    list_append(&owner->affinities, &self->link);
}

static void assign(affinity_t *self, owner_t *owner)
{
    if (self->page && self->page->owner == owner)
        return;
    affinity_clear(self);
    join_page(self, owner);
    write_batch_touch_record(owner->queue->engine, &self->page->record, write_record);
}

void affinity_set(affinity_t *self, consumer_t *consumer)
{
    if (!consumer->group_owner)
        come_back(owner_open(consumer->queue, &consumer->id), consumer);
    assign(self, consumer->group_owner);
}

void affinities_join(consumer_t *consumer)
{
    owner_t *self = owner_find(consumer->queue, &consumer->id);
    if (self && !self->consumer && !consumer->group_owner)
        come_back(self, consumer);
}

void affinities_leave(consumer_t *consumer)
{
    owner_t *self = consumer->group_owner;
    if (self && list_is_empty(&self->affinities))
        owner_destroy(self);
    else if (self)
        go_away(self);
}

bool affinities_are_in_doubt(const queue_t *queue)
{
    LIST_EACH (owner_t, owner, &queue->delivery->group_owners, link)
        if (!owner->consumer && queue->engine->now_ms < owner->left_ms + DOUBT_MS)
            return true;
    return false;
}

void affinity_recover(const consumer_t *consumer, const delivery_range_t *range, bool is_held)
{
    queue_t *queue = range->group != 0 ? queue_find(consumer->engine, range->queue) : NULL;
    /* After a move, a settled delivery is no evidence: the group may have changed hands at the next owner. */
    bool is_evidence = queue && (queue->role == ROLE_LOCAL || (queue->role == ROLE_OUTBOX && is_held));
    affinity_t *self = is_evidence ? group_affinity(queue, range->group) : NULL;
    if (self && (is_held || !self->page))
        assign(self, owner_open(queue, &consumer->id));
}

/* Free the owner's message groups. Without `held_too`, keep those that have a held message. */
static void release_groups(owner_t *self, bool held_too)
{
    LIST_EACH (affinity_t, affinity, &self->affinities, link)
        if (held_too || !group_is_held(affinity))
            group_disown(affinity);
}

static void take_answer(owner_t *self, bool exists)
{
    self->heard_ms = self->queue->engine->now_ms;
    if (!exists)
        release_groups(self, true);
    look_in(self, exists ? ASK_AGAIN_MS : 0);
}

void affinity_take_answer(queue_t *queue, const consumer_id_t *id, uint64_t question, presence_t presence)
{
    owner_t *self = owner_find(queue, id);
    if (!self || self->consumer || self->question != question)
        return;
    if (presence == PRESENCE_UNREACHABLE)
        look_in(self, ASK_AGAIN_MS);
    else
        take_answer(self, presence == PRESENCE_EXISTS);
}

static void look_for_owner(engine_timer_t *timer)
{
    owner_t *self = CONTAINER_OF(timer, owner_t, timer);
    engine_t *engine = self->queue->engine;
    if (list_is_empty(&self->affinities)) {
        owner_destroy(self);
        return;
    }

    uint64_t question = engine_serial(engine);
    presence_t presence = engine->delivery->hooks->consumer_presence(self->queue, &self->id, question);
    if (presence == PRESENCE_ASKED) {
        self->question = question;
    } else if (presence != PRESENCE_UNREACHABLE) {
        take_answer(self, presence == PRESENCE_EXISTS);
    } else if (engine->now_ms < self->heard_ms + CUT_OFF_GRACE_MS) {
        look_in(self, ASK_AGAIN_MS);
    } else {
        release_groups(self, false);
        look_in(self, CUT_OFF_LOOK_MS);
    }
}

static uint32_t list_count(const list_t *head)
{
    uint32_t count = 0;
    for (const list_t *link = head->next; link != head; link = link->next)
        count++;
    return count;
}

/* affinities = [[consumer id, [message group...]]...] */
void affinities_pack(buffer_t *out, const queue_t *queue)
{
    pack_array(out, list_count(&queue->delivery->group_owners));
    LIST_EACH (owner_t, owner, &queue->delivery->group_owners, link) {
        pack_array(out, 2);
        id_pack(out, &owner->id);
        pack_array(out, list_count(&owner->affinities));
        LIST_EACH (affinity_t, affinity, &owner->affinities, link)
            pack_uint(out, affinity->key);
    }
}

/* Read the next key, and return its affinity if no consumer owns that message group, or else NULL. */
static affinity_t *scan_unowned(scan_t *scan, queue_t *queue)
{
    uint64_t key = scan_uint(scan);
    affinity_t *self = key != 0 ? group_affinity(queue, key) : NULL;
    return self && !self->page ? self : NULL;
}

void affinities_scan(scan_t *scan, queue_t *queue)
{
    for (uint32_t owners = scan_array(scan); owners > 0 && !scan->failed; owners--) {
        uint32_t unknown_fields = scan_fields(scan, 2);
        consumer_id_t id = id_scan(scan);
        owner_t *owner = owner_open(queue, &id);
        for (uint32_t count = scan_array(scan); count > 0 && !scan->failed; count--) {
            affinity_t *self = scan_unowned(scan, queue);
            if (self)
                assign(self, owner);
            if (self && owner->consumer)
                group_return_to(self, owner->consumer);
        }
        scan_skip(scan, unknown_fields);
    }
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        affinities_join(consumer);
}

void affinities_drop(queue_t *queue)
{
    LIST_EACH (owner_t, owner, &queue->delivery->group_owners, link) {
        release_groups(owner, true);
        owner_destroy(owner);
    }
}

zjms_err_t affinities_restore(engine_t *engine, slice_t key, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 3);
    queue_t *queue = queue_find(engine, scan_uint(&scan));
    consumer_id_t id = id_scan(&scan);
    /* The affinities are stored again in full pages, so that sparse pages do not pile up from one start to the next. */
    write_batch_unset_record(engine, RECORD_AFFINITY, key);
    for (uint32_t count = scan_array(&scan); count > 0 && queue && !scan.failed; count--) {
        affinity_t *self = scan_unowned(&scan, queue);
        if (self)
            assign(self, owner_open(queue, &id));
    }
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of a consumer's message groups cannot be read") : ZJMS_OK;
}

void affinities_destroy(queue_t *queue, bool from_store_too)
{
    LIST_EACH (owner_t, owner, &queue->delivery->group_owners, link) {
        LIST_EACH (affinity_t, affinity, &owner->affinities, link)
            leave_page(affinity, from_store_too);
        owner_destroy(owner);
    }
}
