#include "queue/delivery/selector_cursor.h"

#include "queue/backlog/backlog.h"

/* The keyed views of one identifier. */
typedef struct view_index {
    list_t link;
    char *identifier;
    zhashx_t *views;
} view_index_t;

static view_index_t *index_open(queue_t *queue, slice_t identifier)
{
    LIST_EACH (view_index_t, index, &queue->delivery->indexes, link)
        if (slice_is(identifier, index->identifier))
            return index;
    view_index_t *index = NEW(view_index_t);
    index->identifier = text_copy(identifier);
    index->views = map_by_number();
    list_append(&queue->delivery->indexes, &index->link);
    return index;
}

static void index_add(view_t *self, slice_t identifier)
{
    self->index = index_open(self->queue, identifier);
    view_t *first = map_find_number(self->index->views, self->key);
    if (first) {
        self->next_with_key = first->next_with_key;
        first->next_with_key = self;
    } else {
        zhashx_insert(self->index->views, &self->key, self);
    }
}

static void index_remove(view_t *self)
{
    view_index_t *index = self->index;
    view_t *before = map_find_number(index->views, self->key);
    if (before != self) {
        while (before->next_with_key != self)
            before = before->next_with_key;
        before->next_with_key = self->next_with_key;
        return;
    }
    zhashx_delete(index->views, &self->key);
    if (self->next_with_key)
        zhashx_insert(index->views, &self->next_with_key->key, self->next_with_key);
    if (zhashx_size(index->views) > 0)
        return;
    zhashx_destroy(&index->views);
    list_remove(&index->link);
    free(index->identifier);
    free(index);
}

zjms_err_t view_open(queue_t *queue, const char *selector_text, view_t **self_p)
{
    LIST_EACH (view_t, view, &queue->delivery->views, link) {
        *self_p = view;
        if (text_equals(view->selector_text, selector_text))
            return ZJMS_OK;
    }
    *self_p = NULL;
    selector_t *selector;
    zjms_err_t err = selector_compile(slice_of(selector_text), &selector);
    if (err != ZJMS_OK)
        return err;
    view_t *self = *self_p = NEW(view_t);
    self->queue = queue;
    self->selector = selector;
    self->selector_text = text_copy(slice_of(selector_text));
    list_init(&self->consumers);
    list_init(&self->ready);
    list_init(&self->reserving);
    list_init(&self->pulling);
    list_append(&queue->delivery->views, &self->link);
    slice_t identifier;
    if (selector && selector_key(selector, &identifier, &self->key))
        index_add(self, identifier);
    else
        list_append(&queue->delivery->open_views, &self->open_link);
    backlog_add_offered(queue, &self->places, false);
    return ZJMS_OK;
}

void view_destroy(view_t *self)
{
    if (self->index)
        index_remove(self);
    list_remove(&self->link);
    list_remove(&self->open_link);
    list_remove(&self->awake_link);
    ranges_free(&self->places);
    selector_destroy(&self->selector);
    free(self->selector_text);
    free(self);
}

bool view_is_contested(const view_t *self)
{
    const queue_t *queue = self->queue;
    if (self->consumer_count > 1)
        return true;
    if (queue->delivery->views.next == queue->delivery->views.previous)
        return false;
    bool has_one_index = queue->delivery->indexes.next == queue->delivery->indexes.previous;
    return !list_is_empty(&queue->delivery->open_views) || !has_one_index || self->next_with_key ||
           map_find_number(self->index->views, self->key) != self;
}

static void offer(view_t *self, uint64_t from, uint64_t to)
{
    ranges_add_roughly(&self->places, from, to);
    view_wake(self);
}

static void offer_to_keyed_views(queue_t *queue, const page_t *page, uint64_t position)
{
    encoded_message_t encoded = page_encoded_message(page, (uint32_t)(position - page->position));
    selector_input_t input = page_input(page, (uint32_t)(position - page->position), &encoded);
    LIST_EACH (view_index_t, index, &queue->delivery->indexes, link) {
        view_t *view = map_find_number(index->views, selector_key_of(slice_of(index->identifier), &input));
        for (; view; view = view->next_with_key)
            offer(view, position, position + 1);
    }
}

void views_offer(queue_t *queue, uint64_t from, uint64_t to)
{
    queue_wake(queue);
    /* The indexes serve as far as the messages are in memory. */
    uint64_t position = from;
    while (position < to && !list_is_empty(&queue->delivery->indexes)) {
        const page_t *page = backlog_page_from(queue, position);
        if (!page || page->position > position)
            break;
        for (; position < MIN(to, page_end(page)); position++)
            offer_to_keyed_views(queue, page, position);
    }
    if (position > from) {
        LIST_EACH (view_t, view, &queue->delivery->open_views, open_link)
            offer(view, from, position);
    }
    if (position < to) {
        LIST_EACH (view_t, view, &queue->delivery->views, link)
            offer(view, position, to);
    }
}

void views_offer_all(queue_t *queue, ranges_t *places)
{
    for (uint32_t i = 0; i < ranges_count(places); i++)
        queue->ops->offer(queue, ranges_at(places, i).from, ranges_at(places, i).to);
    ranges_free(places);
}
