#include "link/sub/inbox.h"

#include <stdlib.h>

#include "base/numbers.h"

void inbox_init(inbox_t *self)
{
    *self = (inbox_t){0};
    for (size_t i = 0; i <= INBOX_FIRST_LEVEL; i++)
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
    if (entry->level != INBOX_FIRST_LEVEL)
        move_gap(&self->gap, &entry->gap);
    list_append(&self->levels[entry->level], &entry->link);
    self->used_levels |= 1U << entry->level;
}

static inbox_entry_t *add(inbox_t *self, const batch_t *batch, block_t *block, unsigned level)
{
    /* An overdue batch goes through the heap too, so that it cannot overtake an earlier one. */
    bool is_delayed = batch->due_ms != BATCH_AT_ONCE;
    inbox_entry_t *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (inbox_entry_t){.block = block_retain(block),
                             .batch = *batch,
                             .messages = scan_of(batch->messages),
                             .level = level,
                             .due = {batch->due_ms, self->arrivals++}};
    if (!is_delayed)
        make_ready(self, entry);
    else if (heap_add(&self->delayed, &entry->due))
        self->delayed_count++;
    else
        inbox_entry_destroy(&entry);
    return entry;
}

inbox_entry_t *inbox_add(inbox_t *self, const batch_t *batch, block_t *block)
{
    return add(self, batch, block, batch->envelope.priority);
}

inbox_entry_t *inbox_add_first(inbox_t *self, const batch_t *batch, block_t *block)
{
    return add(self, batch, block, INBOX_FIRST_LEVEL);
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

static void unlink_entry(inbox_t *self, inbox_entry_t *entry)
{
    list_remove(&entry->link);
    if (list_is_empty(&self->levels[entry->level]))
        self->used_levels &= ~(1U << entry->level);
}

void inbox_remove(inbox_t *self, inbox_entry_t *entry)
{
    list_t *next = entry->link.next;
    unsigned lower_levels = self->used_levels & ((1U << entry->level) - 1);
    if (next == &self->levels[entry->level])
        next = lower_levels ? self->levels[31 - __builtin_clz(lower_levels)].next : NULL;
    move_gap(&entry->gap, next ? &CONTAINER_OF(next, inbox_entry_t, link)->gap : &self->gap);
    unlink_entry(self, entry);
}

void inbox_move_behind(inbox_t *self, inbox_entry_t *entry, inbox_entry_t *other)
{
    unlink_entry(self, entry);
    entry->level = other->level;
    list_append(other->link.next, &entry->link);
}

inbox_entry_t *inbox_oldest(const inbox_t *self)
{
    inbox_entry_t *oldest = NULL;
    for (unsigned level = 0; level <= INBOX_FIRST_LEVEL; level++) {
        inbox_entry_t *first = LIST_FRONT(&self->levels[level], inbox_entry_t, link);
        if (first && first->charge != CHARGE_NONE && (!oldest || first->due.order < oldest->due.order))
            oldest = first;
    }
    return oldest;
}

void inbox_entry_destroy(inbox_entry_t **self_p)
{
    if (*self_p)
        block_release((*self_p)->block);
    free(*self_p);
    *self_p = NULL;
}
