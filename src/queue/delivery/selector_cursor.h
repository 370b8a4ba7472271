/*
 * A view: a queue as the consumers with one selector see it. Views whose selectors each demand one value of an
 * identifier are indexed by it, so a message costs the same however many of them there are.
 */
#ifndef QUEUE_DELIVERY_SELECTOR_CURSOR_H
#define QUEUE_DELIVERY_SELECTOR_CURSOR_H

#include "queue/backlog/queue.h"
#include "queue/delivery/state.h"
#include "queue/util/page.h"

struct cursor {
    queue_t *queue;
    list_t link;
    list_t open_link;
    list_t awake_link;
    char *selector_text;
    selector_t *selector;
    struct cursor_index *index;
    uint64_t key;
    selector_cursor_t *next_with_key;

    ranges_t unscanned;    /* what it has yet to look at */
    uint64_t highest_sent; /* no consumer of it has prefetched a later position */
    list_t consumers;
    uint32_t consumer_count;
    list_t ready;     /* consumers that may have room */
    list_t reserving; /* consumers whose groups have messages set aside */
    list_t pulling;
};

/* Find or make the view for a selector. */
zjms_err_t cursor_open(queue_t *queue, const char *selector_text, selector_cursor_t **self_p);
void cursor_destroy(selector_cursor_t *self);
/* Whether another consumer might want a message that one of this view's wants. */
bool cursor_is_contested(const selector_cursor_t *self);

/* These positions have come to wait. */
void cursors_offer(queue_t *queue, uint64_t from, uint64_t to);
/* Offer and empty the set. */
void cursors_offer_all(queue_t *queue, ranges_t *unscanned);

static inline void cursor_wake(selector_cursor_t *self)
{
    if (!list_is_linked(&self->awake_link))
        list_append(&self->queue->delivery->awake_cursors, &self->awake_link);
    queue_wake(self->queue);
}

#endif
