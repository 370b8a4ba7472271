#include "queue/ingest/staging.h"

#include "queue/binding/subscription.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/state.h"
#include "queue/ingest/send.h"
#include "queue/ingest/state.h"

enum { DESTINATIONS_MOST = 1024, LEAST_STEP = 128 * 1024, CONFIRM_WITHIN_MS = 4000 };

/* A share is the part of one queue's max_size that a staging area's messages use. */
typedef struct {
    uint64_t queue;
    uint64_t bytes;
} share_t;

/* This subscription was created after a commit. It gets only the rows that were appended later. */
typedef struct {
    uint64_t queue;
    uint64_t position;
} late_subscription_t;

struct staging {
    engine_t *engine;
    list_t link; /* It is linked once it is committed. */
    engine_record_t record;
    uint64_t number;
    uint64_t order; /* This orders the commits. It is 0 before the commit. */
    uint64_t next;  /* This is the first position that is not yet placed. */
    uint64_t end;
    uint64_t bytes;
    ranges_t destinations; /* This has their hashes, or every number if there are too many. */
    bool has_topics;
    uint32_t copies; /* This is the most subscriptions that any of its topics has been seen to have. */
    zhashx_t *shares;
    deque_t late_subscriptions;

    /* The cache has the rows from `cached_from` on. It lets placing finish even while sends keep being appended. */
    bool is_cached;
    uint64_t cached_from;
    buffer_t cache;

    uint64_t turn; /* This says when it was last read. */
    uint64_t placed_bytes;
    uint64_t diverted_bytes;
    bool is_damaged;
    reply_address_t reply_to;
    engine_timer_t confirm_timer;
};

static staging_t *make(engine_t *engine, uint64_t number)
{
    staging_t *self = NEW(staging_t);
    self->engine = engine;
    self->number = number;
    self->shares = map_by_number();
    zhashx_insert(engine->ingest->staging_areas.by_number, &self->number, self);
    return self;
}

static void charge_queue(staging_t *self, uint64_t number, uint64_t bytes)
{
    queue_t *queue = queue_find(self->engine, number);
    if (!queue)
        return;
    share_t *share = map_find_number(self->shares, number);
    if (!share) {
        share = NEW(share_t);
        share->queue = number;
        zhashx_insert(self->shares, &share->queue, share);
        zhashx_freefn(self->shares, &share->queue, free);
    }
    share->bytes += bytes;
    queue->ingest->uncommitted_bytes += bytes;
}

static void refund_queue(staging_t *self, share_t *share, uint64_t most)
{
    queue_t *queue = queue_find(self->engine, share->queue);
    /* After a restart, messages that were appended after the commit are not counted in any share. */
    uint64_t bytes = MIN(share->bytes, most);
    share->bytes -= bytes;
    if (queue)
        queue->ingest->uncommitted_bytes -= bytes;
}

static buffer_t take_cache(staging_t *self)
{
    buffer_t cache = self->cache;
    self->engine->ingest->transaction_bytes -= cache.size;
    self->cache = (buffer_t){0};
    self->is_cached = false;
    return cache;
}

static void drop_cache(staging_t *self)
{
    buffer_t cache = take_cache(self);
    buffer_free(&cache);
}

static void destroy(staging_t *self)
{
    engine_t *engine = self->engine;
    for (share_t *share = zhashx_first(self->shares); share; share = zhashx_next(self->shares))
        refund_queue(self, share, UINT64_MAX);
    zhashx_destroy(&self->shares);
    drop_cache(self);
    engine->ingest->staging_areas.uncommitted_bytes -= self->bytes;
    ranges_free(&self->destinations);
    deque_free(&self->late_subscriptions);
    timer_cancel(&engine->timers, &self->confirm_timer);
    list_remove(&self->link);
    list_remove(&self->record.link);
    zhashx_delete(engine->ingest->staging_areas.by_number, &self->number);
    free(self);
}

void staging_areas_destroy(engine_t *engine)
{
    for (staging_t *staging; (staging = zhashx_first(engine->ingest->staging_areas.by_number));)
        destroy(staging);
}

static record_key_t key_of(const staging_t *self)
{
    return record_key("%" PRIu64, self->number);
}

static void pack_pair(buffer_t *out, uint64_t queue, uint64_t number)
{
    pack_array(out, 2);
    pack_uint(out, queue);
    pack_uint(out, number);
}

static uint64_t scan_pair(scan_t *scan, uint64_t *queue_p)
{
    uint32_t unknown_fields = scan_fields(scan, 2);
    *queue_p = scan_uint(scan);
    uint64_t number = scan_uint(scan);
    scan_skip(scan, unknown_fields);
    return number;
}

/*
 * record = [number, order, destinations, has topics, copies, [[queue, bytes]...], [[late subscription's queue,
 * position]...]]
 */
static void write_record(engine_record_t *record)
{
    staging_t *self = CONTAINER_OF(record, staging_t, record);
    buffer_t value = {0};
    pack_array(&value, 7);
    pack_uint(&value, self->number);
    pack_uint(&value, self->order);
    ranges_pack(&value, &self->destinations);
    pack_bool(&value, self->has_topics);
    pack_uint(&value, self->copies);
    pack_array(&value, zhashx_size(self->shares));
    for (const share_t *share = zhashx_first(self->shares); share; share = zhashx_next(self->shares))
        pack_pair(&value, share->queue, share->bytes);
    pack_array(&value, self->late_subscriptions.count);
    for (uint32_t i = 0; i < self->late_subscriptions.count; i++) {
        const late_subscription_t *late_subscription = DEQUE_AT(late_subscription_t, &self->late_subscriptions, i);
        pack_pair(&value, late_subscription->queue, late_subscription->position);
    }
    write_batch_set_record(self->engine, RECORD_SPOOL, slice_of(key_of(self).text), &value, NEVER);
}

void staging_save(staging_t *self)
{
    write_batch_touch_record(self->engine, &self->record, write_record);
}

staging_t *staging_new(engine_t *engine, bool is_cached)
{
    staging_t *self = make(engine, engine_number(engine));
    self->is_cached = is_cached;
    staging_save(self);
    return self;
}

void staging_delete(staging_t *self)
{
    /* Damaged rows are kept, so that a salvage can count them. */
    if (!self->is_damaged)
        pack_uint(write_batch_change(self->engine, CHANGE_DROP, 1), self->number);
    write_batch_unset_record(self->engine, RECORD_SPOOL, slice_of(key_of(self).text));
    destroy(self);
}

uint64_t staging_number(const staging_t *self)
{
    return self->number;
}

uint64_t staging_count(const staging_t *self)
{
    return self->end;
}

static uint64_t hash_of(slice_t destination)
{
    return hash_bytes(destination) >> 2;
}

static void note_copies(staging_t *self, slice_t destination)
{
    uint32_t copies = name_is_topic(destination) ? subscriptions_of(self->engine, destination)->count : 1;
    self->copies = MAX(self->copies, copies);
}

static void note_destination(staging_t *self, slice_t destination)
{
    uint64_t hash = hash_of(destination);
    ranges_add(&self->destinations, hash, hash + 1);
    if (ranges_count(&self->destinations) > DESTINATIONS_MOST)
        ranges_add(&self->destinations, 0, INT64_MAX);
    self->has_topics = self->has_topics || name_is_topic(destination);
}

/*
 * A staging area's rows are all stored as persistent. The store does not parse messages, so three extra values can
 * precede them in each row: whether they really are persistent, the queue whose max_size they count against or 0, and
 * the client id or nil.
 */
static void pack_row(buffer_t *out, const staging_t *self, const page_t *page, uint64_t queue, const char *client_id)
{
    buffer_t preface = {0};
    pack_bool(&preface, page->batch.envelope.persistent);
    pack_uint(&preface, queue);
    pack_text(&preface, client_id);
    batch_t batch = page->batch;
    batch.envelope.persistent = true;
    batch.messages.size += preface.size;
    pack_array(out, 5);
    pack_uint(out, self->number);
    pack_uint(out, self->end);
    pack_uint(out, page->mean_size);
    pack_nil(out);
    batch_pack_head(out, &batch);
    buffer_append(out, preface.data, preface.size);
    buffer_append(out, page->batch.messages.data, page->batch.messages.size);
    batch_pack_tail(out, &batch);
    out->failed |= preface.failed;
    buffer_free(&preface);
}

void staging_add(staging_t *self, page_t *page, const char *client_id)
{
    engine_t *engine = self->engine;
    slice_t destination = page->batch.envelope.destination;
    const queue_t *queue = queue_oldest(queue_newest(engine, destination));
    uint64_t number = queue ? queue->number : 0;
    buffer_t *out = write_batch_change(engine, CHANGE_PUT, 1);
    size_t start = out->size;
    pack_row(out, self, page, number, name_is_topic(destination) ? client_id : NULL);
    if (self->is_cached) {
        buffer_append(&self->cache, out->data + start, out->size - start);
        engine->ingest->transaction_bytes += out->size - start;
    }
    if (out->failed || self->cache.failed)
        abort();
    self->end += page->batch.count;
    charge_queue(self, number, page->batch.messages.size);
    note_copies(self, destination);
    if (self->order == 0)
        note_destination(self, destination);
    if (self->order == 0 && !self->is_cached) {
        self->bytes += page->batch.messages.size;
        engine->ingest->staging_areas.uncommitted_bytes += page->batch.messages.size;
    }
    page_destroy(page);
    if (write_batch_is_backed_up(engine))
        write_batch_expedite(engine);
}

static void note_damage(staging_t *self, uint64_t count)
{
    self->is_damaged = true;
    engine_warn(self->engine,
                "%" PRIu64 " stored messages of a committed transaction are damaged and will not be delivered; "
                "run \"zjms-admin store check\"",
                count);
}

static void place_row(staging_t *self, row_t *row)
{
    scan_t preface = scan_of(row->batch.messages);
    row->batch.envelope.persistent = scan_bool(&preface);
    share_t *share = map_find_number(self->shares, scan_uint(&preface));
    slice_t sender = scan_str_or_nil(&preface);
    row->batch.messages = scan_rest(&preface);
    page_t *page = preface.failed ? NULL : page_new(&row->batch, 0);
    if (!page) {
        note_damage(self, row->batch.count);
        return;
    }
    if (share)
        refund_queue(self, share, row->batch.messages.size);
    note_copies(self, row->batch.envelope.destination);
    self->placed_bytes += row->batch.messages.size;
    char *client_id = text_copy(sender);
    self->engine->ingest->staging_areas.placing = self;
    self->engine->ingest->staging_areas.placing_position = row->position;
    /*
     * A staging area that waited its turn is ahead of all others for its destinations. One that is placed at once may
     * have to go behind another.
     */
    if (self->order != 0 || !staging_areas_divert(self->engine, page, client_id))
        send_enqueue(self->engine, page, client_id, true);
    self->engine->ingest->staging_areas.placing = NULL;
    free(client_id);
}

/* Remove the rows before placing them, so that on a full disk the placed copies can reuse their space. */
static void remove_up_to(staging_t *self, uint64_t position)
{
    buffer_t *out = write_batch_change(self->engine, CHANGE_SETTLE, 4);
    pack_uint(out, self->number);
    pack_bool(out, true);
    pack_uint(out, self->next);
    pack_uint(out, position);
    self->next = position;
}

static void confirm(engine_timer_t *timer)
{
    staging_t *self = CONTAINER_OF(timer, staging_t, confirm_timer);
    reply_when_synced(self->engine, self->reply_to, 0);
    self->reply_to.request = 0;
}

static void wake_queues(engine_t *engine, slice_t args)
{
    (void)args;
    LIST_EACH (queue_t, queue, &engine->backlog->queues, link)
        if (!list_is_empty(&queue->delivery->jobs))
            queue_wake(queue);
}

/* Place the cached rows, which are the last ones, and delete the staging area. */
static void finish(staging_t *self)
{
    engine_t *engine = self->engine;
    buffer_t cache = take_cache(self);
    remove_up_to(self, self->end);
    row_t row;
    for (scan_t rows = scan_of(buffer_slice(&cache)); scan_more(&rows) && row_scan(&rows, &row);)
        place_row(self, &row);
    buffer_free(&cache);
    confirm(&self->confirm_timer);
    if (self->order != 0) {
        engine->ingest->staging_areas.write_batch = write_batch_pending(engine);
        on_sync(engine, wake_queues, NO_ARGS);
    }
    staging_delete(self);
}

static void enlist(staging_t *self)
{
    list_t *committed = &self->engine->ingest->staging_areas.committed;
    list_t *later = committed;
    while (later->previous != committed && CONTAINER_OF(later->previous, staging_t, link)->order > self->order)
        later = later->previous;
    list_append(later, &self->link);
}

staging_t *staging_commit(staging_t *self)
{
    if (self->is_cached) {
        finish(self);
        return NULL;
    }
    self->engine->ingest->staging_areas.uncommitted_bytes -= self->bytes;
    self->bytes = 0;
    self->order = engine_number(self->engine);
    enlist(self);
    staging_save(self);
    write_batch_expedite(self->engine);
    return self;
}

void staging_confirm(engine_t *engine, staging_t *self, reply_address_t reply_to)
{
    if (!self) {
        reply_when_synced(engine, reply_to, 0);
        return;
    }
    self->reply_to = reply_to;
    timer_set(&engine->timers, &self->confirm_timer, engine->now_ms + CONFIRM_WITHIN_MS, confirm);
}

/* Return the last committed staging area that may have messages for the destination, or NULL. */
static staging_t *last_for(const engine_t *engine, slice_t destination)
{
    staging_t *last = NULL;
    LIST_EACH (staging_t, staging, &engine->ingest->staging_areas.committed, link)
        if (ranges_contain(&staging->destinations, hash_of(destination)))
            last = staging;
    return last;
}

bool staging_areas_divert(engine_t *engine, page_t *page, const char *client_id)
{
    staging_t *self = last_for(engine, page->batch.envelope.destination);
    if (!self)
        return false;
    self->diverted_bytes += page->batch.messages.size;
    staging_add(self, page, client_id);
    return true;
}

void staging_areas_note_subscription(const queue_t *queue)
{
    LIST_EACH (staging_t, staging, &queue->engine->ingest->staging_areas.committed, link) {
        if (!staging->has_topics)
            continue;
        *DEQUE_INSERT(late_subscription_t, &staging->late_subscriptions, staging->late_subscriptions.count) =
            (late_subscription_t){queue->number, staging->end};
        staging_save(staging);
    }
}

bool staging_areas_predate(const engine_t *engine, const queue_t *queue)
{
    const staging_t *self = engine->ingest->staging_areas.placing;
    for (uint32_t i = 0; self && queue && i < self->late_subscriptions.count; i++) {
        const late_subscription_t *late_subscription = DEQUE_AT(late_subscription_t, &self->late_subscriptions, i);
        if (late_subscription->queue == queue->number)
            return engine->ingest->staging_areas.placing_position < late_subscription->position;
    }
    return false;
}

bool staging_areas_are_behind(const engine_t *engine, slice_t destination)
{
    const staging_t *self = last_for(engine, destination);
    return self && self->diverted_bytes > self->placed_bytes / 2 + write_batch_byte_limit(engine);
}

/*
 * Placing a message frees as much disk as it takes, unless several subscriptions get it. In that case, on a full disk,
 * wait for their consumers to free space, provided that they have something to consume.
 */
static bool awaits_disk(const staging_t *self)
{
    if (self->copies <= 1 || self->engine->writes.free_space > 0)
        return false;
    LIST_EACH (queue_t, queue, &self->engine->backlog->queues, link)
        if (queue->count > 0 && slice_starts_with(slice_of(queue->name), NAME_SUBSCRIPTION))
            return true;
    return false;
}

bool staging_areas_are_awaited(const queue_t *queue)
{
    const engine_t *engine = queue->engine;
    LIST_EACH (staging_t, staging, &engine->ingest->staging_areas.committed, link) {
        /* Do not hold up jobs now, since a purge may be what frees disk space. */
        if (awaits_disk(staging))
            return false;
        if (queue->subscription ? staging->has_topics
                                : ranges_contain(&staging->destinations, hash_of(slice_of(queue->name))))
            return true;
    }
    return !engine_is_synced(engine, engine->ingest->staging_areas.write_batch);
}

static void got_rows(engine_t *engine, slice_t args, scan_t *results)
{
    staging_t *self = map_find_number(engine->ingest->staging_areas.by_number, ARGS_AS(uint64_t, args));
    engine->ingest->staging_areas.is_reading = false;
    remove_up_to(self, scan_uint(results));
    row_t row;
    for (uint32_t count = scan_array(results); count > 0 && row_scan(results, &row); count--)
        place_row(self, &row);
    ranges_t damaged = {0};
    ranges_scan(results, &damaged);
    for (uint32_t i = 0; i < ranges_count(&damaged); i++)
        note_damage(self, ranges_at(&damaged, i).to - ranges_at(&damaged, i).from);
    ranges_free(&damaged);
    if (self->next >= self->cached_from)
        finish(self);
    else
        drop_cache(self);
    if (engine->delivery->job_count > 0)
        on_sync(engine, wake_queues, NO_ARGS);
}

static bool share_destination(const staging_t *a, const staging_t *b)
{
    for (uint32_t i = 0; i < ranges_count(&a->destinations); i++) {
        range_t range = ranges_at(&a->destinations, i);
        if (ranges_next(&b->destinations, range.from).from < range.to)
            return true;
    }
    return false;
}

static bool must_follow_another(const staging_t *self)
{
    LIST_EACH (staging_t, earlier, &self->engine->ingest->staging_areas.committed, link) {
        if (earlier == self)
            break;
        if (share_destination(earlier, self))
            return true;
    }
    return false;
}

/*
 * Choose the staging area to read next, or NULL. They take turns, so that a huge one does not hold up another that has
 * different destinations.
 */
static staging_t *choose(const engine_t *engine)
{
    /* On a full disk, the cache cannot drop non-persistent messages. */
    bool is_out_of_space = engine->writes.free_space == 0 && engine->backlog->cached_bytes > engine->config.max_memory;
    if (engine->ingest->staging_areas.is_reading || engine->is_stopping || is_out_of_space ||
        engine->ingest->fanouts.bytes > write_batch_byte_limit(engine))
        return NULL;
    staging_t *chosen = NULL;
    LIST_EACH (staging_t, staging, &engine->ingest->staging_areas.committed, link)
        if ((!chosen || staging->turn < chosen->turn) && !awaits_disk(staging) && !must_follow_another(staging))
            chosen = staging;
    return chosen;
}

bool staging_areas_can_work(const engine_t *engine)
{
    return choose(engine) != NULL;
}

void staging_areas_work(engine_t *engine)
{
    staging_t *self = choose(engine);
    if (!self)
        return;
    if (self->next >= self->end) {
        finish(self);
        return;
    }
    self->turn = engine_serial(engine);
    self->is_cached = engine->ingest->staging_areas.is_reading = true;
    self->cached_from = self->end;
    buffer_t *out = write_batch_read(engine, READ_ROWS, 4, got_rows, ARGS(uint64_t, self->number));
    pack_uint(out, self->number);
    pack_uint(out, self->next);
    pack_uint(out, self->end);
    uint64_t fitting = MAX(engine->writes.free_space / 2, LEAST_STEP) / MAX(self->copies, 1);
    /* Use half of the write batch's limit, and leave the other half to other senders. */
    pack_uint(out, MIN(write_batch_byte_limit(engine) / 2, MAX(fitting, 1)));
}

staging_t *staging_claim(engine_t *engine, uint64_t number)
{
    engine_note_number(engine, number);
    staging_t *self = map_find_number(engine->ingest->staging_areas.by_number, number);
    return self ? self : make(engine, number);
}

zjms_err_t staging_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 7);
    uint64_t number = scan_uint(&scan);
    bool is_claimed = map_find_number(engine->ingest->staging_areas.by_number, number) != NULL;
    staging_t *self = staging_claim(engine, number);
    self->order = scan_uint(&scan);
    ranges_scan(&scan, &self->destinations);
    self->has_topics = scan_bool(&scan);
    self->copies = (uint32_t)scan_uint_up_to(&scan, UINT32_MAX);
    for (uint32_t count = scan_array(&scan); count > 0 && !scan.failed; count--) {
        share_t share;
        share.bytes = scan_pair(&scan, &share.queue);
        charge_queue(self, share.queue, share.bytes);
    }
    for (uint32_t count = scan_array(&scan); count > 0 && !scan.failed; count--) {
        late_subscription_t *late_subscription =
            DEQUE_INSERT(late_subscription_t, &self->late_subscriptions, self->late_subscriptions.count);
        late_subscription->position = scan_pair(&scan, &late_subscription->queue);
    }
    if (scan.failed)
        return error_set(ZJMS_ECORRUPT, "the record of a transaction's sends cannot be read");
    if (self->order != 0)
        enlist(self);
    else if (!is_claimed)
        staging_delete(self);
    return ZJMS_OK;
}

bool staging_restore_totals(engine_t *engine, const totals_t *totals)
{
    staging_t *self = map_find_number(engine->ingest->staging_areas.by_number, totals->queue);
    if (!self)
        return false;
    self->end = totals->next_counter;
    self->bytes = self->order == 0 ? totals->bytes : 0;
    engine->ingest->staging_areas.uncommitted_bytes += self->bytes;
    return true;
}
