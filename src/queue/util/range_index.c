/* An interval tree in a sorted array. The middle entry of each stretch is the root of that stretch. */
#include "queue/util/range_index.h"

#include "base/numbers.h"
#include "queue/util/memory.h"

typedef struct range_index_entry {
    range_t range;
    uint64_t last_end; /* No range in its subtree ends after this. */
    void *item;
} entry_t;

void range_index_add(range_index_t *self, const ranges_t *ranges, void *item)
{
    if (ranges_are_empty(ranges))
        return;
    size_t old = self->count;
    self->count += ranges_count(ranges);
    self->entries = must_have(realloc(self->entries, self->count * sizeof(entry_t)));
    self->is_stale = true;
    for (uint32_t left = ranges_count(ranges); left > 0; left--) {
        range_t range = ranges_at(ranges, left - 1);
        for (; old > 0 && self->entries[old - 1].range.from > range.from; old--)
            self->entries[old - 1 + left] = self->entries[old - 1];
        self->entries[old + left - 1] = (entry_t){.range = range, .item = item};
    }
}

void range_index_remove(range_index_t *self, const void *item)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++)
        if (self->entries[i].item != item)
            self->entries[kept++] = self->entries[i];
    self->count = kept;
    self->is_stale = true;
    if (kept == 0) {
        free(self->entries);
        *self = (range_index_t){0};
    }
}

static uint64_t note_ends(entry_t *entries, size_t count)
{
    if (count == 0)
        return 0;
    entry_t *root = entries + count / 2;
    uint64_t left = note_ends(entries, count / 2);
    uint64_t right = note_ends(root + 1, (count - 1) / 2);
    return root->last_end = MAX(root->range.to, MAX(left, right));
}

static size_t find(const entry_t *entries, size_t count, uint64_t number, void (*visit)(void *, void *), void *user)
{
    size_t found = 0;
    while (count > 0 && entries[count / 2].last_end > number) {
        const entry_t *root = entries + count / 2;
        if (root->range.from > number) {
            count /= 2;
            continue;
        }
        if (count > 1 && entries[count / 4].last_end > number)
            found += find(entries, count / 2, number, visit, user);
        if (root->range.to > number) {
            visit(user, root->item);
            found++;
        }
        entries = root + 1;
        count = (count - 1) / 2;
    }
    return found;
}

size_t range_index_find(range_index_t *self, uint64_t number, void (*visit)(void *user, void *item), void *user)
{
    if (self->is_stale)
        note_ends(self->entries, self->count);
    self->is_stale = false;
    return find(self->entries, self->count, number, visit, user);
}
