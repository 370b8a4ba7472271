/*
 * The queues that want messages of one published page. They are collected first and served together, so that those
 * which want the same messages get views of one page, and the store gets one shared body.
 */
#ifndef QUEUE_INGEST_RECIPIENTS_H
#define QUEUE_INGEST_RECIPIENTS_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

/* Initialise only the first four members. */
typedef struct {
    engine_t *engine;
    page_t *page;
    bool must_sync; /* This is as for backlog_append. */
    uint32_t later; /* So many more subscriptions may be served later. */
    buffer_t portions;
    uint64_t partial_messages; /* This counts the messages of the portions that are not the whole page. */
} recipients_t;

/* Add a queue that wants a slice of the page. Its slices must come in order. This may serve those so far. */
void recipients_add(recipients_t *self, queue_t *queue, page_slice_t slice);
/* Append the messages to the queues, before any queue can be deleted. The list is then empty. */
void recipients_serve(recipients_t *self);

/* Like backlog_append, but a persistent view stays out of the cache if nobody will read it soon. */
void recipients_append(queue_t *queue, page_t *page, bool must_sync);

#endif
