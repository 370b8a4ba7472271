#include "link/sub/inbox.h"

#include <stdlib.h>

#include "base/numbers.h"

void inbox_init(inbox_t *self)
{
    *self = (inbox_t){0};
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        list_init(&self->levels[i]);
}

void inbox_free(inbox_t *self)
{
    heap_free(&self->delayed);
}

static void move_gap(gap_t *from, gap_t *to)
{
    to->missed += from->missed;
    to->is_unknown |= from->is_unknown;
    *from = (gap_t){0};
}

static void make_ready(inbox_t *self, inbox_entry_t *entry)
{
    unsigned priority = entry->batch.envelope.priority;
    move_gap(&self->gap, &entry->gap);
    list_append(&self->levels[priority], &entry->link);
    self->used_levels |= 1U << priority;
}

bool inbox_add(inbox_t *self, const batch_t *batch, block_t *block, void *credit_link)
{
    /* An overdue batch goes through the heap too, so that it cannot overtake an earlier one. */
    bool is_delayed = batch->due_ms != BATCH_AT_ONCE;
    inbox_entry_t *entry = malloc(sizeof *entry);
    if (!entry)
        return false;
    *entry = (inbox_entry_t){.block = block_retain(block),
                             .batch = *batch,
                             .messages = scan_of(batch->messages),
                             .credit_link = credit_link,
                             .due = {batch->due_ms, self->arrivals++}};
    if (!is_delayed)
        make_ready(self, entry);
    else if (heap_add(&self->delayed, &entry->due))
        self->delayed_count++;
    else
        inbox_entry_destroy(&entry);
    return entry != NULL;
}

/* Times are rounded down, so wait one more millisecond to be sure of not delivering early. */
int64_t inbox_next_due(const inbox_t *self)
{
    const heap_node_t *first = heap_first(&self->delayed);
    return first ? first->at_ms + 1 : NEVER;
}

bool inbox_release_due(inbox_t *self, int64_t now_ms)
{
    bool is_any_due = false;
    for (heap_node_t *first; (first = heap_first(&self->delayed)) && first->at_ms < now_ms; is_any_due = true) {
        heap_remove(&self->delayed, first);
        self->delayed_count--;
        make_ready(self, CONTAINER_OF(first, inbox_entry_t, due));
    }
    return is_any_due;
}

inbox_entry_t *inbox_remove_front(inbox_t *self)
{
    inbox_entry_t *entry = inbox_front(self);
    if (!entry)
        return NULL;
    unsigned priority = entry->batch.envelope.priority;
    list_remove(&entry->link);
    if (list_is_empty(&self->levels[priority]))
        self->used_levels &= ~(1U << priority);
    inbox_entry_t *next = inbox_front(self);
    move_gap(&entry->gap, next ? &next->gap : &self->gap);
    return entry;
}

void inbox_entry_destroy(inbox_entry_t **self_p)
{
    if (*self_p)
        block_release((*self_p)->block);
    free(*self_p);
    *self_p = NULL;
}
