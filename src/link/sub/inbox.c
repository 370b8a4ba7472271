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
    free((void *)self->delayed);
}

static void move_gap(gap_t *from, gap_t *to)
{
    to->missed += from->missed;
    to->is_unknown |= from->is_unknown;
    *from = (gap_t){0};
}

static void make_ready(inbox_t *self, bundle_t *bundle)
{
    unsigned priority = bundle->batch.envelope.priority;
    move_gap(&self->gap, &bundle->gap);
    list_append(&self->levels[priority], &bundle->link);
    self->used_levels |= 1U << priority;
}

static bool is_sooner(const bundle_t *a, const bundle_t *b)
{
    return a->batch.due_ms != b->batch.due_ms ? a->batch.due_ms < b->batch.due_ms : a->order < b->order;
}

static bool reserve_delayed(inbox_t *self)
{
    if (self->delayed_count < self->delayed_capacity)
        return true;
    size_t capacity = MAX(2 * self->delayed_capacity, 16);
    bundle_t **delayed = (bundle_t **)realloc((void *)self->delayed, capacity * sizeof(bundle_t *));
    if (!delayed)
        return false;
    self->delayed = delayed;
    self->delayed_capacity = capacity;
    return true;
}

static void push_delayed(inbox_t *self, bundle_t *bundle)
{
    size_t at = self->delayed_count++;
    for (; at > 0 && is_sooner(bundle, self->delayed[(at - 1) / 2]); at = (at - 1) / 2)
        self->delayed[at] = self->delayed[(at - 1) / 2];
    self->delayed[at] = bundle;
}

static bundle_t *pop_delayed(inbox_t *self)
{
    bundle_t *soonest = self->delayed[0];
    bundle_t *last = self->delayed[--self->delayed_count];
    size_t at = 0;
    for (size_t child = 1; child < self->delayed_count; child = 2 * at + 1) {
        if (child + 1 < self->delayed_count && is_sooner(self->delayed[child + 1], self->delayed[child]))
            child++;
        if (!is_sooner(self->delayed[child], last))
            break;
        self->delayed[at] = self->delayed[child];
        at = child;
    }
    self->delayed[at] = last;
    return soonest;
}

bool inbox_add(inbox_t *self, const batch_t *batch, block_t *block, void *payer)
{
    /* One that is overdue goes through the heap too, so that it cannot pass an earlier one. */
    bool is_delayed = batch->due_ms != BATCH_AT_ONCE;
    bundle_t *bundle = !is_delayed || reserve_delayed(self) ? malloc(sizeof *bundle) : NULL;
    if (!bundle)
        return false;
    *bundle = (bundle_t){.block = block_retain(block),
                         .batch = *batch,
                         .messages = scan_of(batch->messages),
                         .payer = payer,
                         .order = self->arrivals++};
    if (is_delayed)
        push_delayed(self, bundle);
    else
        make_ready(self, bundle);
    return true;
}

/* Times are rounded down to the millisecond, so only the next one is surely not early. */
int64_t inbox_next_due(const inbox_t *self)
{
    return self->delayed_count > 0 ? self->delayed[0]->batch.due_ms + 1 : NEVER;
}

bool inbox_release_due(inbox_t *self, int64_t now_ms)
{
    size_t before = self->delayed_count;
    while (self->delayed_count > 0 && inbox_next_due(self) <= now_ms)
        make_ready(self, pop_delayed(self));
    return self->delayed_count < before;
}

bundle_t *inbox_remove_front(inbox_t *self)
{
    bundle_t *bundle = inbox_front(self);
    if (!bundle)
        return NULL;
    unsigned priority = bundle->batch.envelope.priority;
    list_remove(&bundle->link);
    if (list_is_empty(&self->levels[priority]))
        self->used_levels &= ~(1U << priority);
    bundle_t *next = inbox_front(self);
    move_gap(&bundle->gap, next ? &next->gap : &self->gap);
    return bundle;
}

void bundle_destroy(bundle_t **self_p)
{
    if (*self_p)
        block_release((*self_p)->block);
    free(*self_p);
    *self_p = NULL;
}
