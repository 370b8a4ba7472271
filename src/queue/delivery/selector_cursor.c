#include "queue/delivery/selector_cursor.h"

#include "queue/backlog/backlog.h"
#include "queue/util/range_index.h"

enum {
    /* When each message is within more bounds than this, it is cheaper to offer whole batches to every cursor. */
    OFFERS_PER_MESSAGE = 8,
    /* An offer cannot pause. Past this, the cursors find their own messages, within the work budget. */
    KEYS_PER_ROUND = 1 << 17,
};

/* An index has the cursors that rely on a bound of one identifier. */
typedef struct cursor_index {
    list_t link;
    char *identifier;
    range_index_t bounds;
    list_t cursors;
    uint32_t cursor_count;
} cursor_index_t;

static cursor_index_t *index_open(queue_t *queue, slice_t identifier)
{
    LIST_EACH (cursor_index_t, index, &queue->delivery->indexes, link)
        if (slice_is(identifier, index->identifier))
            return index;
    cursor_index_t *index = NEW(cursor_index_t);
    index->identifier = text_copy(identifier);
    list_init(&index->cursors);
    list_append(&queue->delivery->indexes, &index->link);
    return index;
}

static void index_add(selector_cursor_t *self, const bound_t *bound)
{
    self->candidates.bound = bound;
    self->index = index_open(self->queue, bound->identifier);
    self->index->cursor_count++;
    list_append(&self->index->cursors, &self->index_link);
    range_index_add(&self->index->bounds, &bound->keys, self);
}

static void index_remove(selector_cursor_t *self)
{
    cursor_index_t *index = self->index;
    range_index_remove(&index->bounds, self);
    if (--index->cursor_count > 0)
        return;
    list_remove(&index->link);
    free(index->identifier);
    free(index);
}

bool cursors_are_rivals(const selector_cursor_t *a, const selector_cursor_t *b)
{
    for (uint32_t i = 0; a != b && i < a->bounds.count; i++)
        if (bound_excludes(&a->bounds.of[i], &b->bounds))
            return false;
    return true;
}

static void set_rival_count(selector_cursor_t *self, uint32_t count)
{
    self->rival_count = count;
    self->candidates.is_shared = count > 0;
}

/* Count the new cursor's rivals. Returns the bound that sets it apart from the most cursors, or NULL if it has none. */
static const bound_t *meet_others(selector_cursor_t *self)
{
    uint32_t excluded[BOUNDS_MOST] = {0};
    LIST_EACH (selector_cursor_t, other, &self->queue->delivery->cursors, link) {
        bool is_rival = true;
        for (uint32_t i = 0; i < self->bounds.count; i++)
            if (bound_excludes(&self->bounds.of[i], &other->bounds)) {
                excluded[i]++;
                is_rival = false;
            }
        if (is_rival) {
            set_rival_count(self, self->rival_count + 1);
            set_rival_count(other, other->rival_count + 1);
        }
    }
    uint32_t best = 0;
    for (uint32_t i = 1; i < self->bounds.count; i++)
        best = excluded[i] > excluded[best] ? i : best;
    return self->bounds.count > 0 ? &self->bounds.of[best] : NULL;
}

zjms_err_t cursor_open(queue_t *queue, const char *selector_text, selector_cursor_t **self_p)
{
    LIST_EACH (selector_cursor_t, cursor, &queue->delivery->cursors, link) {
        *self_p = cursor;
        if (text_equals(cursor->selector_text, selector_text))
            return ZJMS_OK;
    }
    *self_p = NULL;
    selector_t *selector;
    zjms_err_t err = selector_compile(slice_of(selector_text), &selector);
    if (err != ZJMS_OK)
        return err;
    selector_cursor_t *self = *self_p = NEW(selector_cursor_t);
    self->queue = queue;
    self->selector = selector;
    self->selector_text = text_copy(slice_of(selector_text));
    self->bounds = bounds_of(selector);
    list_init(&self->consumers);
    list_init(&self->ready);
    list_init(&self->reserving);
    list_init(&self->pulling);
    const bound_t *bound = meet_others(self);
    list_append(&queue->delivery->cursors, &self->link);
    if (bound)
        index_add(self, bound);
    else
        list_append(&queue->delivery->unindexed_cursors, &self->index_link);
    backlog_add_offered(queue, &self->unscanned, false);
    return ZJMS_OK;
}

void cursor_destroy(selector_cursor_t *self)
{
    list_remove(&self->link);
    list_remove(&self->index_link);
    list_remove(&self->awake_link);
    if (self->index)
        index_remove(self);
    LIST_EACH (selector_cursor_t, other, &self->queue->delivery->cursors, link) {
        if (self->rival_count == 0)
            break;
        if (cursors_are_rivals(self, other)) {
            self->rival_count--;
            set_rival_count(other, other->rival_count - 1);
        }
    }
    ranges_free(&self->unscanned);
    candidates_forget(&self->candidates);
    bounds_free(&self->bounds);
    selector_destroy(&self->selector);
    free(self->selector_text);
    free(self);
}

static void offer(selector_cursor_t *self, uint64_t from, uint64_t to)
{
    ranges_add_roughly(&self->unscanned, from, to);
    cursor_wake(self);
}

static void offer_one(void *user, void *cursor)
{
    const uint64_t *position = user;
    offer(cursor, *position, *position + 1);
}

static void offer_to_each(list_t *cursors, uint64_t from, uint64_t to)
{
    LIST_EACH (selector_cursor_t, cursor, cursors, index_link)
        offer(cursor, from, to);
}

/* Only the keys of cached messages are known. The rest are offered to every cursor. */
static void offer_through(cursor_index_t *index, queue_t *queue, uint64_t from, uint64_t to)
{
    slice_t identifier = slice_of(index->identifier);
    uint64_t allowance = index->cursor_count;
    uint64_t offers = 0;
    uint64_t position = from;
    uint32_t *keys_read = &queue->engine->delivery->keys_read;
    while (position < to && offers <= allowance && *keys_read < KEYS_PER_ROUND) {
        const page_t *page = backlog_page_from(queue, position);
        if (!page || page->position > position)
            break;
        for (uint64_t end = MIN(to, page_end(page)); position < end && offers <= allowance; position++) {
            encoded_message_t encoded = page_encoded_message(page, (uint32_t)(position - page->position));
            selector_input_t input = page_input(page, (uint32_t)(position - page->position), &encoded);
            offers += range_index_find(&index->bounds, sort_key_of(identifier, &input), offer_one, &position);
            allowance += OFFERS_PER_MESSAGE;
            ++*keys_read;
        }
    }
    if (position < to)
        offer_to_each(&index->cursors, position, to);
}

void cursors_offer(queue_t *queue, uint64_t from, uint64_t to)
{
    queue_wake(queue);
    if (from >= to)
        return;
    LIST_EACH (cursor_index_t, index, &queue->delivery->indexes, link)
        offer_through(index, queue, from, to);
    offer_to_each(&queue->delivery->unindexed_cursors, from, to);
}

void cursors_offer_all(queue_t *queue, ranges_t *unscanned)
{
    for (uint32_t i = 0; i < ranges_count(unscanned); i++)
        queue->ops->offer(queue, ranges_at(unscanned, i).from, ranges_at(unscanned, i).to);
    ranges_free(unscanned);
}
