/* A subscriber's buffer: runs that wait by priority, and those that are not yet due. It has no socket and no timer. */
#ifndef LINK_SUB_INBOX_H
#define LINK_SUB_INBOX_H

#include "base/containers/heap.h"
#include "base/list.h"
#include "message/message.h"
#include "wire/topic.h"

/* A gap, or several that lie together. */
typedef struct {
    uint64_t missed;
    bool is_unknown;
} gap_t;

/* What is left of one run. */
typedef struct {
    list_t link;
    block_t *block;
    batch_t batch;
    scan_t messages;
    uint32_t index;  /* of the next message */
    gap_t gap;       /* just before that message */
    void *payer;     /* whose credit it uses; NULL for nobody's */
    heap_node_t due; /* ties are in order of arrival */
} bundle_t;

typedef struct {
    list_t levels[PRIORITY_COUNT];
    unsigned used_levels; /* a bit for each that is not empty */
    heap_t delayed;
    size_t delayed_count;
    uint64_t arrivals;
    gap_t gap; /* after all that is ready */
} inbox_t;

void inbox_init(inbox_t *self);
/* It must be empty. */
void inbox_free(inbox_t *self);

/* Keep a run that lies in `block`, with a reference of its own. False without memory. */
bool inbox_add(inbox_t *self, const batch_t *batch, block_t *block, void *payer);
/* Make ready what is due. True if anything was. */
bool inbox_release_due(inbox_t *self, int64_t now_ms);
/* The first `now_ms` for which inbox_release_due has work, or NEVER. */
int64_t inbox_next_due(const inbox_t *self);
/* Take the front bundle out; a gap before it moves on to the next. */
bundle_t *inbox_remove_front(inbox_t *self);
void bundle_destroy(bundle_t **self_p);

/* The bundle with the next message, or NULL. */
static inline bundle_t *inbox_front(const inbox_t *self)
{
    if (self->used_levels == 0)
        return NULL;
    return CONTAINER_OF(self->levels[31 - __builtin_clz(self->used_levels)].next, bundle_t, link);
}

static inline uint64_t bundle_count(const bundle_t *self)
{
    return self->batch.count - self->index;
}

static inline uint64_t bundle_cost(const bundle_t *self)
{
    return topic_cost(bundle_count(self), scan_rest(&self->messages).size);
}

#endif
