#include "store/positions.h"

#include "base/numbers.h"

enum { MOST_SPANS = 4096 };

static span_t *list_of(const positions_t *self)
{
    return (span_t *)(void *)self->list.data;
}

static size_t count_of(const positions_t *self)
{
    return self->list.size / sizeof(span_t);
}

/* The index of the first span that ends at or after a position. */
static size_t search(const positions_t *self, uint64_t queue, uint64_t position)
{
    size_t low = 0, high = count_of(self);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const span_t *span = &list_of(self)[middle];
        if (span->queue < queue || (span->queue == queue && span->to < position))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool positions_add(positions_t *self, span_t span)
{
    if (span.from >= span.to)
        return true;
    if (!buffer_reserve(&self->list, sizeof span))
        return false;
    span_t *list = list_of(self);
    size_t count = count_of(self), first = search(self, span.queue, span.from), end = first;
    for (; end < count && list[end].queue == span.queue && list[end].from <= span.to; end++) {
        span.from = MIN(span.from, list[end].from);
        span.to = MAX(span.to, list[end].to);
    }
    if (end == first && count == MOST_SPANS)
        return false;
    if (end != first + 1)
        memmove(&list[first + 1], &list[end], (count - end) * sizeof span);
    list[first] = span;
    self->list.size = (count - (end - first) + 1) * sizeof span;
    return true;
}

static const span_t *first_overlapping(const positions_t *self, span_t span)
{
    size_t index = search(self, span.queue, span.from + 1);
    const span_t *found = index < count_of(self) ? &list_of(self)[index] : NULL;
    return found && found->queue == span.queue && found->from < span.to ? found : NULL;
}

bool positions_cover(const positions_t *self, span_t span)
{
    const span_t *found = first_overlapping(self, span);
    return found && found->from <= span.from && found->to >= span.to;
}

bool positions_overlap(const positions_t *self, span_t span)
{
    return first_overlapping(self, span) != NULL;
}

void positions_free(positions_t *self)
{
    buffer_free(&self->list);
}
