/* A subscriber's buffer: batches that are ready, by priority, and those not yet due. It has no socket or timer. */
#ifndef LINK_SUB_INBOX_H
#define LINK_SUB_INBOX_H

#include "base/containers/heap.h"
#include "base/list.h"
#include "message/message.h"
#include "wire/topic.h"

/* One gap, or several adjacent ones. */
typedef struct {
    uint64_t missed;
    bool is_unknown;
} gap_t;

/* A received batch, and how far the application has read it. */
typedef struct {
    list_t link;
    block_t *block;
    batch_t batch;
    scan_t messages;
    uint32_t index;    /* of the next message */
    gap_t gap;         /* just before that message */
    void *credit_link; /* the link whose credit it uses, or NULL */
    heap_node_t due;   /* ties are in order of arrival */
} inbox_entry_t;

typedef struct {
    list_t levels[PRIORITY_COUNT];
    unsigned used_levels; /* a bit for each that is not empty */
    heap_t delayed;
    size_t delayed_count;
    uint64_t arrivals;
    gap_t gap; /* after the last ready message */
} inbox_t;

void inbox_init(inbox_t *self);
/* It must be empty. */
void inbox_free(inbox_t *self);

/* Add a batch that lies in `block`, and retain the block. Returns false without memory. */
bool inbox_add(inbox_t *self, const batch_t *batch, block_t *block, void *credit_link);
/* Make ready the delayed batches that are due, and return whether there were any. */
bool inbox_release_due(inbox_t *self, int64_t now_ms);
/* The first `now_ms` for which inbox_release_due has work, or NEVER. */
int64_t inbox_next_due(const inbox_t *self);
/* Remove the front entry. A gap before it moves to the next one. */
inbox_entry_t *inbox_remove_front(inbox_t *self);
void inbox_entry_destroy(inbox_entry_t **self_p);

/* Returns the entry with the next message, or NULL. */
static inline inbox_entry_t *inbox_front(const inbox_t *self)
{
    if (self->used_levels == 0)
        return NULL;
    return CONTAINER_OF(self->levels[31 - __builtin_clz(self->used_levels)].next, inbox_entry_t, link);
}

static inline uint64_t inbox_entry_count(const inbox_entry_t *self)
{
    return self->batch.count - self->index;
}

static inline uint64_t inbox_entry_cost(const inbox_entry_t *self)
{
    return topic_cost(inbox_entry_count(self), scan_rest(&self->messages).size);
}

#endif
