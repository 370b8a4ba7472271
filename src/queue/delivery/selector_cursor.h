/*
 * A selector cursor tracks how far the consumers that share one selector have scanned a queue.
 *
 * If a selector has a bound (selector/bounds.h), its cursor is indexed by that, and a new message is offered only to
 * the cursors whose bounds it is within. In a backlog, the cursor finds its messages through backlog/message_index.h.
 * So a message costs about the same however many such cursors there are.
 */
#ifndef QUEUE_DELIVERY_SELECTOR_CURSOR_H
#define QUEUE_DELIVERY_SELECTOR_CURSOR_H

#include "queue/backlog/message_index.h"
#include "queue/delivery/state.h"
#include "queue/util/page.h"

struct cursor {
    queue_t *queue;
    list_t link;
    list_t index_link; /* This links it into its index, or with the cursors that are in none. */
    list_t awake_link;
    char *selector_text;
    selector_t *selector;
    struct cursor_index *index;
    uint32_t rival_count; /* So many other cursors may select some of the same messages. */

    ranges_t unscanned;    /* It has yet to look at these positions. */
    uint64_t highest_sent; /* None of its consumers has prefetched a later position. */
    uint64_t sent_end;     /* This is the position after its last delivery. */
    list_t consumers;
    uint32_t consumer_count;
    list_t ready;     /* These consumers may be able to take more messages. */
    list_t reserving; /* These consumers have messages reserved for their message groups. */
    list_t pulling;

    candidates_t candidates;
    bounds_t bounds;
};

/* Find or create the cursor for a selector. */
zjms_err_t cursor_open(queue_t *queue, const char *selector_text, selector_cursor_t **self_p);
void cursor_destroy(selector_cursor_t *self);
/* Return whether the two may select the same message. A cursor is its own rival. */
bool cursors_are_rivals(const selector_cursor_t *a, const selector_cursor_t *b);

/* Tell the queue's cursors that the messages at these positions are now waiting. */
void cursors_offer(queue_t *queue, uint64_t from, uint64_t to);
/* Offer all the positions in the set, and empty it. */
void cursors_offer_all(queue_t *queue, ranges_t *unscanned);

/* Return whether two consumers might compete for a message that this cursor selects. */
static inline bool cursor_is_contested(const selector_cursor_t *self)
{
    return self->consumer_count > 1 || self->rival_count > 0;
}

static inline void cursor_wake(selector_cursor_t *self)
{
    if (!list_is_linked(&self->awake_link))
        list_append(&self->queue->delivery->awake_cursors, &self->awake_link);
    queue_wake(self->queue);
}

#endif
