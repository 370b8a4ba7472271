#include "queue/ingest/recipients.h"

#include "queue/backlog/backlog.h"
#include "queue/backlog/shared_body.h"
#include "queue/binding/coverage.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/state.h"
#include "queue/ingest/state.h"

/* A smaller message is cheaper to copy along with its neighbours than to refer to by itself. */
enum { LEAST_LONE_SIZE = 256 };

typedef struct {
    queue_t *queue;
    uint32_t index;
    uint32_t count;
} portion_t;

static portion_t *portions_in(const buffer_t *list)
{
    return (portion_t *)(void *)list->data;
}

static size_t count_in(const buffer_t *list)
{
    return list->size / sizeof(portion_t);
}

static void add_portion(buffer_t *list, portion_t portion)
{
    buffer_append(list, &portion, sizeof portion);
    if (list->failed)
        abort();
}

void recipients_add(recipients_t *self, queue_t *queue, page_slice_t slice)
{
    add_portion(&self->portions, (portion_t){queue, slice.index, slice.count});
    self->partial_messages += slice.count < self->page->batch.count ? slice.count : 0;
    if (self->partial_messages * REFERENCE_WEIGHT > write_batch_byte_limit(self->engine))
        recipients_serve(self);
}

static int compare_portions(const void *left, const void *right)
{
    const portion_t *a = left, *b = right;
    if (a->index != b->index || a->count != b->count)
        return a->index != b->index ? (int)a->index - (int)b->index : (int)a->count - (int)b->count;
    return (a->queue->number > b->queue->number) - (a->queue->number < b->queue->number);
}

static uint32_t size_of(const page_t *page, uint32_t index, uint32_t count)
{
    return page->offsets[index + count] - page->offsets[index];
}

/* Selectors pick overlapping slices. A message that many of them have becomes a portion by itself, so that it is
 * shared. */
static void separate_popular_messages(recipients_t *self)
{
    const page_t *page = self->page;
    buffer_t given = self->portions;
    self->portions = (buffer_t){0};
    uint32_t *copies = must_have(calloc(page->batch.count, sizeof *copies));
    for (size_t i = 0; i < count_in(&given); i++) {
        const portion_t *portion = &portions_in(&given)[i];
        for (uint32_t k = 0; k < portion->count && portion->count < page->batch.count; k++)
            copies[portion->index + k]++;
    }
    for (size_t i = 0; i < count_in(&given); i++) {
        portion_t rest = portions_in(&given)[i];
        uint32_t end = rest.index + rest.count;
        for (uint32_t at = rest.count < page->batch.count ? rest.index : end; at < end; at++) {
            if (size_of(page, at, 1) < LEAST_LONE_SIZE || !shared_body_pays(size_of(page, at, 1), copies[at]))
                continue;
            if (at > rest.index)
                add_portion(&self->portions, (portion_t){rest.queue, rest.index, at - rest.index});
            add_portion(&self->portions, (portion_t){rest.queue, at, 1});
            rest = (portion_t){rest.queue, at + 1, end - at - 1};
        }
        if (rest.count > 0)
            add_portion(&self->portions, rest);
    }
    free(copies);
    buffer_free(&given);
    if (self->portions.data)
        qsort(self->portions.data, count_in(&self->portions), sizeof(portion_t), compare_portions);
}

/* Return whether the queue will look at new messages soon, to deliver, forward, replace or drop them. */
static bool is_attended(const queue_t *queue)
{
    return !list_is_empty(&queue->delivery->consumers) || !queue_is_serving(queue) || queue->policy.last_value_key[0] ||
           queue->policy.max_age_ms != ZJMS_FOREVER || (queue->policy.max_size > 0 && !queue_is_limited(queue));
}

void recipients_append(queue_t *queue, page_t *page, bool must_sync)
{
    if (page->source && page->batch.envelope.persistent && !is_attended(queue))
        backlog_append_to_store(queue, page);
    else
        backlog_append(queue, page, must_sync);
}

static void append(const recipients_t *self, queue_t *queue, page_t *page)
{
    queue->counters.enqueued += page->batch.count;
    recipients_append(queue, coverage_note_arrival(queue, NULL, page), self->must_sync);
}

/* The portions are all the same slice. */
static void serve_alike(const recipients_t *self, const portion_t *portions, size_t count)
{
    page_slice_t slice = {self->page, portions->index, portions->count};
    bool is_whole = slice.count == self->page->batch.count;
    page_t *source = NULL;
    if (is_whole && (self->page->shared_id != 0 ||
                     shared_body_pays(self->page->batch.messages.size, (uint64_t)count + self->later)))
        source = self->page;
    else if (shared_body_pays(size_of(self->page, slice.index, slice.count), count))
        source = page_slice_copy(slice, 0);
    if (source && source->shared_id == 0)
        source->shared_id = shared_body_new_id(self->engine);
    for (size_t i = 0; i < count; i++)
        append(self, portions[i].queue, source ? page_view(source) : page_slice_copy(slice, 0));
    if (source && !is_whole)
        page_destroy(source);
}

void recipients_serve(recipients_t *self)
{
    if (self->portions.size == 0)
        return;
    if (self->partial_messages > 0)
        separate_popular_messages(self);
    const portion_t *portions = portions_in(&self->portions);
    for (size_t from = 0, to = 0; portions && from < count_in(&self->portions); from = to) {
        while (to < count_in(&self->portions) && portions[to].index == portions[from].index &&
               portions[to].count == portions[from].count)
            to++;
        serve_alike(self, portions + from, to - from);
    }
    buffer_free(&self->portions);
    self->partial_messages = 0;
    /* Trim now, so that non-persistent pages which the cache has to store count towards the write batch's size. */
    backlog_trim_cache(self->engine, ingest_memory(self->engine));
}
