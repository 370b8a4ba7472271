/*
 * The backlog holds a queue's messages by position, in the cache and in the store.
 *
 * Persistent and delayed messages are stored as they arrive. Others are stored only when the cache must drop them. If a
 * cached page covers a position, that page says whether a message is there. If none does and the position is in
 * `paged`, the store must be read to find out.
 */
#ifndef QUEUE_BACKLOG_BACKLOG_H
#define QUEUE_BACKLOG_BACKLOG_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

void backlog_open(queue_t *queue);
void backlog_close(queue_t *queue);
void backlog_restore(queue_t *queue, const totals_t *totals);

/*
 * Append the page and take ownership of it. Consumers see a persistent page only once it is synced. With `must_sync`,
 * they see any page only once all changes so far are synced.
 */
void backlog_append(queue_t *queue, page_t *page, bool must_sync);
/* The same for a persistent page that nobody will read soon. It goes only to the store, and leaves the cache to others.
 */
void backlog_append_to_store(queue_t *queue, page_t *page);
/* Remove `count` messages. None may be removed already, and all must have the same persistence and mean size. */
void backlog_remove(queue_t *queue, uint64_t position, uint32_t count, bool persistent, uint32_t mean_size);
/* This may free the slice's page. */
void backlog_remove_slice(queue_t *queue, page_slice_t slice);
/* Raise the messages' marks. MARK_GONE does not change the queue's totals here, as start-up reads those afterwards. */
void backlog_mark(queue_t *queue, uint64_t position, uint32_t count, bool persistent, uint16_t mark);
/* Add to `set` every position that consumers may see. `delayed_too` includes those of LEVEL_DELAYED. */
void backlog_add_offered(const queue_t *queue, ranges_t *set, bool delayed_too);

/* Ask the CPU to cache the page's own fields and its first marks. */
static inline __attribute__((always_inline)) void page_preload(const page_t *page)
{
    memory_preload(page, sizeof *page + sizeof(uint64_t) + sizeof *page->marks);
}

/* Return the cached page that has `position`, or else the next one in its priority level, or else NULL. */
page_t *backlog_page_from(queue_t *queue, uint64_t position);
/*
 * Read rows from `position` on, unless this queue is being read already or too many others are. Either way, the queue
 * is woken later.
 */
void backlog_load(queue_t *queue, uint64_t position, uint64_t bytes);
/* Find when the oldest message was sent, or NEVER if there is none. Returns false while that is being read. */
bool backlog_oldest(queue_t *queue, int64_t *born_ms);
/* Drop the oldest pages until the cache fits beside `other_bytes` of other messages. No page slice may be in use. */
void backlog_trim_cache(engine_t *engine, uint64_t other_bytes);

#endif
