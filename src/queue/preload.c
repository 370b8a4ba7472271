#include "queue/preload.h"

#include "queue/backlog/backlog.h"
#include "queue/cluster/state.h"
#include "queue/delivery/consumer.h"
#include "queue/delivery/selector_cursor.h"

enum { GROUP_SIZE = 16, PAGE_BYTES = 512, OLD_PAGES = 3 };

/* GCC drops the calls to a function that does nothing but prefetch, unless it is inlined first. */
#define PRELOADER static inline __attribute__((always_inline)) void

typedef struct {
    const queue_t *queue;
    const deque_t *pages;
    const selector_cursor_t *cursor;
    const consumer_t *consumer;
} chain_t;

PRELOADER preload_front(const deque_t *deque, size_t element_size)
{
    if (deque->memory && deque->block_bits == 0)
        memory_preload(deque->memory + deque->first * element_size, 2 * element_size);
}

PRELOADER preload_queue_parts(const chain_t *chain)
{
    const queue_t *queue = chain->queue;
    memory_preload(queue->delivery, offsetof(queue_delivery_t, redeliveries));
    memory_preload(&queue->cluster->has_unacked_location_news,
                   sizeof *queue->cluster - offsetof(queue_cluster_t, has_unacked_location_news));
    preload_front(&queue->busy.list, sizeof(range_t));
    preload_front(chain->pages, sizeof(page_t *));
    if (chain->pages->count > 0 && chain->pages->block_bits == 0)
        __builtin_prefetch(DEQUE_AT(page_t *, chain->pages, chain->pages->count - 1));
}

/* The oldest pages are likely to be settled, and the newest to be delivered. */
PRELOADER preload_cursor_and_pages(chain_t *chain)
{
    chain->cursor = LIST_FRONT(&chain->queue->delivery->cursors, selector_cursor_t, link);
    if (!chain->cursor)
        return;
    memory_preload(chain->cursor, offsetof(selector_cursor_t, candidates));
    if (chain->pages->count > 0)
        memory_preload(*DEQUE_AT(page_t *, chain->pages, chain->pages->count - 1), PAGE_BYTES);
    for (uint32_t i = 0; i < OLD_PAGES && i + 1 < chain->pages->count; i++)
        page_preload(*DEQUE_AT(page_t *, chain->pages, i));
}

PRELOADER preload_consumer(chain_t *chain)
{
    chain->consumer = LIST_FRONT(&chain->cursor->consumers, consumer_t, cursor_link);
    if (chain->consumer)
        memory_preload(chain->consumer, sizeof *chain->consumer);
    preload_front(&chain->cursor->unscanned.list, sizeof(range_t));
}

PRELOADER preload_consumer_parts(const consumer_t *consumer)
{
    if (consumer->delivery_log) {
        __builtin_prefetch(&consumer->delivery_log->turn);
        __builtin_prefetch(&consumer->delivery_log->first_entry);
    }
    __builtin_prefetch(&consumer->cluster->has_all_expected);
    preload_front(&consumer->prefetched.list, sizeof(delivery_range_t));
    preload_front(&consumer->unacked.list, sizeof(delivery_range_t));
}

unsigned preload_awake_queues(engine_t *engine)
{
    if (!queues_are_many(engine))
        return UINT_MAX;
    chain_t chains[GROUP_SIZE];
    unsigned count = 0;
    LIST_EACH (const queue_t, queue, &engine->backlog->awake_queues, awake_link) {
        unsigned level = position_level(queue->fresh.to);
        queue_preload(queue, level);
        chains[count++] = (chain_t){.queue = queue, .pages = &queue->levels[level].pages};
        if (count == GROUP_SIZE)
            break;
    }
    for (unsigned i = 0; i < count; i++)
        preload_queue_parts(&chains[i]);
    for (unsigned i = 0; i < count; i++)
        preload_cursor_and_pages(&chains[i]);
    for (unsigned i = 0; i < count; i++)
        if (chains[i].cursor)
            preload_consumer(&chains[i]);
    for (unsigned i = 0; i < count; i++)
        if (chains[i].consumer)
            preload_consumer_parts(chains[i].consumer);
    return MAX(count, 1);
}
