/* A page: a run held in memory, with where each item starts and a mark for each message. */
#ifndef QUEUE_UTIL_PAGE_H
#define QUEUE_UTIL_PAGE_H

#include "base/list.h"
#include "selector/selector.h"
#include "wire/change.h"

typedef struct {
    list_t link; /* in the cache, oldest first, or in a transaction */
    union {
        struct queue *queue;    /* in the cache */
        uint64_t charged_queue; /* in a transaction: the number of the queue whose max_size it counts against, or 0 */
    };
    uint64_t position;
    batch_t batch;
    size_t memory;
    uint32_t mean_size;
    uint32_t live; /* messages that are not MARK_GONE */
    bool is_stored;
    uint64_t *groups; /* what page_group gives for each; NULL when none has a group */
    uint32_t *offsets;
    uint16_t *marks;
} page_t;

/* Neighbouring messages of a page, all with the same mark. */
typedef struct {
    page_t *page;
    uint32_t index;
    uint32_t count;
} page_slice_t;

/* Copies the run. NULL when its items are malformed or are not as many as it says. */
page_t *page_new(const batch_t *batch, uint16_t mark);
page_t *page_from_row(const row_t *row);
void page_destroy(page_t *self);
/* Pack the CHANGE_PUT that stores it. */
void page_pack_put(buffer_t *out, const page_t *self, uint64_t queue);
encoded_message_t page_encoded_message(const page_t *self, uint32_t index);
/* What the selector costs beyond an ordinary one is taken from `work_budget`, which stops at 0. */
bool page_matches(const page_t *self, uint32_t index, const selector_t *selector, uint32_t *work_budget);
selector_input_t page_input(const page_t *self, uint32_t index, const encoded_message_t *encoded);
/* The run borrows from the page. */
batch_t page_slice_batch(page_slice_t slice);
page_t *page_slice_copy(page_slice_t slice, uint16_t mark);

/* A nonzero hash of the message's JMSXGroupID, or 0 when it has none. */
static inline uint64_t page_group(const page_t *self, uint32_t index)
{
    return self->groups ? self->groups[index] : 0;
}

/* The start of the stretch, as far as it is of one group. */
static inline page_slice_t page_slice_of_first_group(page_slice_t slice)
{
    const uint64_t *groups = slice.page->groups;
    uint32_t count = groups ? 1 : slice.count;
    while (count < slice.count && groups[slice.index + count] == groups[slice.index])
        count++;
    return (page_slice_t){slice.page, slice.index, count};
}

static inline uint64_t page_end(const page_t *self)
{
    return self->position + self->batch.count;
}

static inline uint64_t page_slice_position(page_slice_t slice)
{
    return slice.page->position + slice.index;
}

static inline uint16_t page_slice_mark(page_slice_t slice)
{
    return slice.page->marks[slice.index];
}

#endif
