/*
 * A page is a message batch held in memory. It adds the offset of each encoded message, and a mark for each. A mark is
 * the number of times that the message has been delivered, or MARK_GONE once it is removed.
 *
 * A view is a page that has marks of its own but borrows the messages of another page, its source. That is how many
 * subscriptions hold one copy.
 */
#ifndef QUEUE_UTIL_PAGE_H
#define QUEUE_UTIL_PAGE_H

#include "base/list.h"
#include "selector/selector.h"
#include "wire/change.h"

typedef struct page {
    list_t link; /* This links it into the cache, oldest first, or into a transaction. */
    union {
        struct queue *queue; /* This is used while the page is in the cache. */
        /* In a transaction, this numbers the queue whose max_size the page counts against, or is 0. */
        uint64_t charged_queue;
    };
    uint64_t position;
    batch_t batch;
    size_t memory;         /* That of a view does not include its source's. */
    struct page *source;   /* This is NULL unless the page is a view. */
    uint64_t shared_id;    /* If this is not 0, the messages are stored as the shared body with this id. */
    uint32_t holders;      /* This counts the page's owner and its views. It is freed when all are gone. */
    uint32_t cached_views; /* The page counts towards the cache's size while any of its views is there. */
    uint32_t mean_size;
    uint32_t live; /* This counts the messages that are not MARK_GONE. */
    bool is_stored;
    uint64_t *groups; /* This holds page_group for each message, or is NULL if none has a message group. */
    uint32_t *offsets;
    uint16_t *marks;
} page_t;

/* A page slice is a range of neighbouring messages in one page, all with the same mark. */
typedef struct {
    page_t *page;
    uint32_t index;
    uint32_t count;
} page_slice_t;

/* Copy the batch into a new page. Returns NULL if its messages are malformed or do not match its count. */
page_t *page_new(const batch_t *batch, uint16_t mark);
page_t *page_from_row(const row_t *row);
/* `source` must not be a view, and must have no marks. */
page_t *page_view(page_t *source);
void page_destroy(page_t *self);
bool page_has_marks(const page_t *self);
/* Pack the CHANGE_PUT that stores the page. */
void page_pack_put(buffer_t *out, const page_t *self, uint64_t queue);
encoded_message_t page_encoded_message(const page_t *self, uint32_t index);
/* What the selector costs beyond an ordinary one is taken from `work_budget`, which stops at 0. */
bool page_matches(const page_t *self, uint32_t index, const selector_t *selector, uint32_t *work_budget);
selector_input_t page_input(const page_t *self, uint32_t index, const encoded_message_t *encoded);
/* The result points into the page's memory. */
batch_t page_slice_batch(page_slice_t slice);
page_t *page_slice_copy(page_slice_t slice, uint16_t mark);

/* Return a nonzero hash of the message's JMSXGroupID, or 0 if it has none. */
static inline uint64_t page_group(const page_t *self, uint32_t index)
{
    return self->groups ? self->groups[index] : 0;
}

/* Return the leading messages of the slice that belong to the same message group. */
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
