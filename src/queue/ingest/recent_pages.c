#include "queue/ingest/recent_pages.h"

#include "queue/backlog/shared_body.h"
#include "queue/binding/subscription.h"
#include "queue/ingest/state.h"

/* The pages may take this part of max_memory, and go once no message has come for IDLE_MS. */
enum { MEMORY_DIVISOR = 16, IDLE_MS = 1000 };

static uint64_t key_of(const batch_t *batch)
{
    return hash_bytes(uid_slice(&batch->envelope.origin)) + batch->envelope.sequence * BATCH_MAX_COUNT + batch->count;
}

static bool is_same(const batch_t *kept, const batch_t *batch)
{
    batch_t before = *kept;
    before.count = 0;
    return batch_continues(&before, batch) && kept->count == batch->count &&
           slice_equals(kept->messages, batch->messages);
}

static void forget(recent_pages_t *self, page_t *page)
{
    zhashx_delete(self->by_key, &page->position);
    self->bytes -= page->memory;
    page_destroy(page);
}

void recent_pages_clear(engine_t *engine)
{
    recent_pages_t *self = &engine->ingest->recent_pages;
    LIST_EACH (page_t, page, &self->pages, link)
        forget(self, page);
}

static void clear_if_idle(engine_timer_t *timer)
{
    ingest_state_t *ingest = CONTAINER_OF(timer, ingest_state_t, recent_pages.timer);
    int64_t idle_ms = ingest->recent_pages.used_ms + IDLE_MS;
    if (idle_ms > ingest->engine->now_ms)
        timer_set(&ingest->engine->timers, timer, idle_ms, clear_if_idle);
    else
        recent_pages_clear(ingest->engine);
}

/* A source is in no queue, so its position is free to hold the key. */
static void keep(engine_t *engine, page_t *page, uint64_t key)
{
    recent_pages_t *self = &engine->ingest->recent_pages;
    while (self->bytes > 0 && self->bytes + page->memory > engine->config.max_memory / MEMORY_DIVISOR)
        forget(self, LIST_FRONT(&self->pages, page_t, link));
    page->position = key;
    page->shared_id = shared_body_new_id(engine);
    self->bytes += page->memory;
    list_append(&self->pages, &page->link);
    zhashx_insert(self->by_key, &page->position, page);
    timer_set_by(&engine->timers, &self->timer, engine->now_ms + IDLE_MS, clear_if_idle);
}

static bool is_worth_sharing(engine_t *engine, const batch_t *batch)
{
    const deque_t *subscriptions = subscriptions_of(engine, batch->envelope.destination);
    uint64_t here = 0;
    for (uint32_t i = 0; i < subscriptions->count && !shared_body_pays(batch->messages.size, here); i++)
        here += (*DEQUE_AT(subscription_t *, subscriptions, i))->queue != NULL;
    return shared_body_pays(batch->messages.size, here);
}

page_t *recent_pages_open(const queue_t *queue, const batch_t *batch)
{
    /*
     * These views come mixed with those of other pages, so each puts its own copy in a write batch. Non-persistent ones
     * would do that many at a time as they left the cache, and take far more than max_memory.
     */
    if (!queue->subscription || !batch->envelope.persistent)
        return page_new(batch, 0);
    engine_t *engine = queue->engine;
    recent_pages_t *self = &engine->ingest->recent_pages;
    self->used_ms = engine->now_ms;
    page_t *page = map_find_number(self->by_key, key_of(batch));
    if (page && is_same(&page->batch, batch))
        return page_view(page);
    if (page)
        forget(self, page);
    page = page_new(batch, 0);
    if (!page || !is_worth_sharing(engine, batch))
        return page;
    keep(engine, page, key_of(batch));
    return page_view(page);
}
