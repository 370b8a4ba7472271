/*
 * A queue's messages, by position. Persistent and delayed ones are stored as they arrive, the others only when the
 * cache must drop them. A position has a message if a page in memory says so; else if `paged` has it, the store knows.
 */
#ifndef QUEUE_BACKLOG_BACKLOG_H
#define QUEUE_BACKLOG_BACKLOG_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

void backlog_open(queue_t *queue);
void backlog_close(queue_t *queue);
void backlog_restore(queue_t *queue, const totals_t *totals);

/* Take the page. Consumers see it once all that must be is synced, which `must_sync` makes all changes so far. */
void backlog_append(queue_t *queue, page_t *page, bool must_sync);
/* These `count` messages, none gone yet and all alike in persistence and weight, are gone. */
void backlog_remove(queue_t *queue, uint64_t position, uint32_t count, bool persistent, uint32_t mean_size);
/* The stretch's page may be freed. */
void backlog_remove_slice(queue_t *queue, page_slice_t slice);
/* Raise the marks. MARK_GONE leaves the totals alone, for a start that reads them afterwards. */
void backlog_mark(queue_t *queue, uint64_t position, uint32_t count, bool persistent, uint16_t mark);
/* Add to `set` every position that consumers may see, and with `delayed_too` those of LEVEL_DELAYED. */
void backlog_add_offered(const queue_t *queue, ranges_t *set, bool delayed_too);

/* The page in memory that has `position`, else the next in its lane, else NULL. */
page_t *backlog_page_from(queue_t *queue, uint64_t position);
/* Read rows from `position` on, unless a read is under way or too many others are; either way, wake the queue later. */
void backlog_load(queue_t *queue, uint64_t position, uint64_t bytes);
/* When its oldest message was sent, or NEVER. False while that is being read. */
bool backlog_oldest(queue_t *queue, int64_t *born_ms);
/* Drop the oldest pages until the cache fits beside `other_bytes` of messages. No stretch may be in use. */
void backlog_trim_cache(engine_t *engine, uint64_t other_bytes);

#endif
