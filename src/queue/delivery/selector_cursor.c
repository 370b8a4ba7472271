#include "queue/delivery/selector_cursor.h"

#include "queue/backlog/backlog.h"

/* An index has the cursors whose selectors require a value of one identifier. */
typedef struct cursor_index {
    list_t link;
    char *identifier;
    zhashx_t *cursors;
} cursor_index_t;

static cursor_index_t *index_open(queue_t *queue, slice_t identifier)
{
    LIST_EACH (cursor_index_t, index, &queue->delivery->indexes, link)
        if (slice_is(identifier, index->identifier))
            return index;
    cursor_index_t *index = NEW(cursor_index_t);
    index->identifier = text_copy(identifier);
    index->cursors = map_by_number();
    list_append(&queue->delivery->indexes, &index->link);
    return index;
}

static void index_add(selector_cursor_t *self, slice_t identifier)
{
    self->index = index_open(self->queue, identifier);
    selector_cursor_t *first = map_find_number(self->index->cursors, self->key);
    if (first) {
        self->next_with_key = first->next_with_key;
        first->next_with_key = self;
    } else {
        zhashx_insert(self->index->cursors, &self->key, self);
    }
}

static void index_remove(selector_cursor_t *self)
{
    cursor_index_t *index = self->index;
    selector_cursor_t *before = map_find_number(index->cursors, self->key);
    if (before != self) {
        while (before->next_with_key != self)
            before = before->next_with_key;
        before->next_with_key = self->next_with_key;
        return;
    }
    zhashx_delete(index->cursors, &self->key);
    if (self->next_with_key)
        zhashx_insert(index->cursors, &self->next_with_key->key, self->next_with_key);
    if (zhashx_size(index->cursors) > 0)
        return;
    zhashx_destroy(&index->cursors);
    list_remove(&index->link);
    free(index->identifier);
    free(index);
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
    list_init(&self->consumers);
    list_init(&self->ready);
    list_init(&self->reserving);
    list_init(&self->pulling);
    list_append(&queue->delivery->cursors, &self->link);
    slice_t identifier;
    if (selector && selector_key(selector, &identifier, &self->key))
        index_add(self, identifier);
    else
        list_append(&queue->delivery->unkeyed_cursors, &self->open_link);
    backlog_add_offered(queue, &self->unscanned, false);
    return ZJMS_OK;
}

void cursor_destroy(selector_cursor_t *self)
{
    if (self->index)
        index_remove(self);
    list_remove(&self->link);
    list_remove(&self->open_link);
    list_remove(&self->awake_link);
    ranges_free(&self->unscanned);
    selector_destroy(&self->selector);
    free(self->selector_text);
    free(self);
}

bool cursor_is_contested(const selector_cursor_t *self)
{
    const queue_t *queue = self->queue;
    if (self->consumer_count > 1)
        return true;
    if (queue->delivery->cursors.next == queue->delivery->cursors.previous)
        return false;
    bool has_one_index = queue->delivery->indexes.next == queue->delivery->indexes.previous;
    return !list_is_empty(&queue->delivery->unkeyed_cursors) || !has_one_index || self->next_with_key ||
           map_find_number(self->index->cursors, self->key) != self;
}

static void offer(selector_cursor_t *self, uint64_t from, uint64_t to)
{
    ranges_add_roughly(&self->unscanned, from, to);
    cursor_wake(self);
}

static void offer_to_keyed_cursors(queue_t *queue, const page_t *page, uint64_t position)
{
    encoded_message_t encoded = page_encoded_message(page, (uint32_t)(position - page->position));
    selector_input_t input = page_input(page, (uint32_t)(position - page->position), &encoded);
    LIST_EACH (cursor_index_t, index, &queue->delivery->indexes, link) {
        selector_cursor_t *cursor =
            map_find_number(index->cursors, selector_key_of(slice_of(index->identifier), &input));
        for (; cursor; cursor = cursor->next_with_key)
            offer(cursor, position, position + 1);
    }
}

void cursors_offer(queue_t *queue, uint64_t from, uint64_t to)
{
    queue_wake(queue);
    /* The indexes can be used only for messages that are in the cache. The rest are offered to every cursor. */
    uint64_t position = from;
    while (position < to && !list_is_empty(&queue->delivery->indexes)) {
        const page_t *page = backlog_page_from(queue, position);
        if (!page || page->position > position)
            break;
        for (; position < MIN(to, page_end(page)); position++)
            offer_to_keyed_cursors(queue, page, position);
    }
    if (position > from) {
        LIST_EACH (selector_cursor_t, cursor, &queue->delivery->unkeyed_cursors, open_link)
            offer(cursor, from, position);
    }
    if (position < to) {
        LIST_EACH (selector_cursor_t, cursor, &queue->delivery->cursors, link)
            offer(cursor, position, to);
    }
}

void cursors_offer_all(queue_t *queue, ranges_t *unscanned)
{
    for (uint32_t i = 0; i < ranges_count(unscanned); i++)
        queue->ops->offer(queue, ranges_at(unscanned, i).from, ranges_at(unscanned, i).to);
    ranges_free(unscanned);
}
