/* Finds the items whose ranges contain a number. The ranges of different items may overlap. All zeros is empty. */
#ifndef QUEUE_UTIL_RANGE_INDEX_H
#define QUEUE_UTIL_RANGE_INDEX_H

#include "base/containers/range_set.h"

typedef struct {
    struct range_index_entry *entries;
    size_t count;
    bool is_stale; /* The entries have changed since the last search. */
} range_index_t;

/* These two take time in proportion to the size of the index. An empty index has no memory. */
void range_index_add(range_index_t *self, const ranges_t *ranges, void *item);
void range_index_remove(range_index_t *self, const void *item);
/* Visit each item that has the number, and return how many there were. `visit` must not change the index. */
size_t range_index_find(range_index_t *self, uint64_t number, void (*visit)(void *user, void *item), void *user);

#endif
