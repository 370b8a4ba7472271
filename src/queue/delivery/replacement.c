#include "queue/delivery/replacement.h"

#include "base/containers/key_table.h"
#include "queue/backlog/backlog.h"
#include "queue/backlog/queue_scan.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/state.h"
#include "wire/last_value.h"

enum { SPARE_KEYS = 1024, ALLOCATOR_OVERHEAD = 16 };

typedef struct {
    slice_t key;
    uint64_t position;
    uint64_t pass;
    int64_t born_ms;
    uint64_t sequence;
    char bytes[];
} newest_t;

typedef struct replacement {
    char property[LAST_VALUE_KEY_SIZE];
    key_table_t index;
    uint64_t bytes;
    uint64_t indexed[PRIORITY_COUNT]; /* The positions below these are indexed, or in `unscanned`. */
    ranges_t unscanned;
    uint64_t pass;     /* This rises each time that `unscanned` has become empty. */
    ranges_t replaced; /* A message that a consumer has received stays here, and is removed if it is given back. */
    buffer_t key;
} replacement_t;

static bool has_keys(const queue_t *queue)
{
    slice_t name = slice_of(queue->name);
    return queue->policy.last_value_key[0] && name_is_queue(name) && !name_is_dead_letters(name) &&
           queue_is_serving(queue);
}

static uint64_t memory_for(size_t key_size)
{
    return sizeof(newest_t) + key_size + ALLOCATOR_OVERHEAD + KEY_TABLE_ITEM_COST;
}

static void clear_index(engine_t *engine, replacement_t *self)
{
    key_table_clear(&self->index, free);
    engine->key_bytes -= self->bytes;
    self->bytes = 0;
    for (unsigned level = 0; level < PRIORITY_COUNT; level++)
        self->indexed[level] = level_start(level);
    ranges_free(&self->unscanned);
}

void replacement_destroy(queue_t *queue)
{
    replacement_t *self = queue->delivery->replacement;
    if (!self)
        return;
    clear_index(queue->engine, self);
    ranges_free(&self->replaced);
    buffer_free(&self->key);
    free(self);
    queue->delivery->replacement = NULL;
}

static replacement_t *replacement_open(queue_t *queue)
{
    if (queue->delivery->replacement)
        return queue->delivery->replacement;
    replacement_t *self = queue->delivery->replacement = NEW(replacement_t);
    memcpy(self->property, queue->policy.last_value_key, sizeof self->property);
    self->index.seed = hash_bytes(uid_slice(&queue->engine->config.incarnation));
    clear_index(queue->engine, self);
    return self;
}

static bool read_key(buffer_t *key, const encoded_message_t *encoded, const char *property)
{
    buffer_clear(key);
    bool has_key = message_key_append(key, (slice_t){0}, encoded, slice_of(property));
    if (key->failed)
        abort();
    return has_key;
}

uint64_t replacement_growth(const queue_t *queue, const batch_t *batch)
{
    if (!has_keys(queue))
        return 0;
    const replacement_t *self = queue->delivery->replacement;
    uint64_t growth = 0;
    buffer_t key = {0};
    encoded_message_t encoded;
    for (scan_t scan = scan_of(batch->messages); scan_more(&scan) && encoded_message_scan(&scan, &encoded);)
        if (read_key(&key, &encoded, queue->policy.last_value_key) &&
            !(self && key_table_lookup(&self->index, buffer_slice(&key))))
            growth += memory_for(key.size);
    buffer_free(&key);
    return growth;
}

/* One pass scans the priorities from the highest down, so only there can an older message be met later. */
static bool is_older(const replacement_t *self, const page_t *page, uint32_t index, const newest_t *newest)
{
    if (newest->pass != self->pass || position_level(newest->position) == position_level(page->position))
        return false;
    return page->batch.born_ms != newest->born_ms ? page->batch.born_ms < newest->born_ms
                                                  : page->batch.envelope.sequence + index < newest->sequence;
}

static void index_message(engine_t *engine, replacement_t *self, const page_t *page, uint32_t index)
{
    uint64_t position = page->position + index;
    encoded_message_t encoded = page_encoded_message(page, index);
    if (ranges_contain(&self->replaced, position) || !read_key(&self->key, &encoded, self->property))
        return;
    slice_t key = buffer_slice(&self->key);
    uint64_t hash = key_table_hash(&self->index, key);
    newest_t *newest = key_table_find(&self->index, key, hash);
    if (newest && is_older(self, page, index, newest)) {
        ranges_add(&self->replaced, position, position + 1);
        return;
    }
    if (newest) {
        ranges_add(&self->replaced, newest->position, newest->position + 1);
    } else {
        newest = must_have(malloc(sizeof *newest + key.size));
        newest->key = (slice_t){memcpy(newest->bytes, key.data, key.size), key.size};
        if (!key_table_add(&self->index, newest, hash))
            abort();
        self->bytes += memory_for(key.size);
        engine->key_bytes += memory_for(key.size);
    }
    newest->position = position;
    newest->pass = self->pass;
    newest->born_ms = page->batch.born_ms;
    newest->sequence = page->batch.envelope.sequence + index;
}

static bool index_arrivals(queue_t *queue, replacement_t *self)
{
    if (self->index.count > 2 * queue->count + SPARE_KEYS)
        clear_index(queue->engine, self);
    for (unsigned level = 0; level < PRIORITY_COUNT; level++) {
        if (self->indexed[level] < queue->levels[level].offered)
            ranges_add(&self->unscanned, self->indexed[level], queue->levels[level].offered);
        self->indexed[level] = queue->levels[level].offered;
    }
    const queue_scan_t rules = {.on_busy = BUSY_FIND, .mixes_groups = true, .most = BATCH_MAX_COUNT};
    page_slice_t found;
    queue_scan_result_t result;
    while ((result = queue_scan_next(queue, &self->unscanned, &rules, &found)) == QUEUE_SCAN_FOUND) {
        for (uint32_t i = 0; i < found.count; i++)
            index_message(queue->engine, self, found.page, found.index + i);
        queue_scan_pass(&self->unscanned, found);
        engine_spend_work_budget(queue->engine, found.count);
    }
    self->pass += result == QUEUE_SCAN_ENDED;
    return result == QUEUE_SCAN_ENDED;
}

static bool has_prefetched(const consumer_t *consumer, const ranges_t *positions)
{
    for (uint32_t i = 0; i < consumer->prefetched.list.count; i++) {
        const delivery_range_t *range = delivery_ranges_at(&consumer->prefetched, i);
        if (ranges_next(positions, range->position).from < delivery_range_end(range))
            return true;
    }
    return false;
}

static bool remove_replaced(queue_t *queue, replacement_t *self)
{
    LIST_EACH (consumer_t, consumer, &queue->delivery->consumers, queue_link)
        if (!consumer->is_recalling && has_prefetched(consumer, &self->replaced))
            prefetch_recall(consumer);
    const queue_scan_t rules = {.on_busy = BUSY_FIND, .mixes_groups = true, .most = BATCH_MAX_COUNT};
    ranges_t held = {0};
    page_slice_t found;
    queue_scan_result_t result;
    while ((result = queue_scan_next(queue, &self->replaced, &rules, &found)) == QUEUE_SCAN_FOUND) {
        uint64_t position = page_slice_position(found);
        queue_scan_pass(&self->replaced, found);
        if (ranges_contain(&queue->busy, position)) {
            ranges_add(&held, position, position + found.count);
        } else {
            queue->delivery->replaced += found.count;
            backlog_remove_slice(queue, found);
        }
    }
    ranges_add_all(&self->replaced, &held);
    ranges_free(&held);
    return result == QUEUE_SCAN_ENDED;
}

bool replacement_work(queue_t *queue)
{
    replacement_t *self = queue->delivery->replacement;
    if (!self && !queue->policy.last_value_key[0])
        return true;
    if (self && strcmp(self->property, queue->policy.last_value_key) != 0)
        replacement_destroy(queue);
    if (!has_keys(queue) || queue->count == 0) {
        replacement_destroy(queue);
        return true;
    }
    self = replacement_open(queue);
    return index_arrivals(queue, self) && (ranges_are_empty(&self->replaced) || remove_replaced(queue, self));
}
