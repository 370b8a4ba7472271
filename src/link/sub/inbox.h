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

/* Last values have a level above every priority, so that no newer message overtakes one. */
enum { INBOX_FIRST_LEVEL = PRIORITY_COUNT };

/* Which of the subscriber's limits an entry counts against. */
typedef enum {
    CHARGE_NONE,      /* a last value */
    CHARGE_CREDIT,    /* its publisher's credit */
    CHARGE_DELAYED,   /* the allowance for delayed messages */
    CHARGE_DROPPABLE, /* what is kept under on_slow = drop or conflate */
} charge_t;

/* A received batch, and how far the application has read it. */
typedef struct {
    list_t link;
    block_t *block;
    batch_t batch;
    scan_t messages;
    uint32_t index;  /* of the next message */
    gap_t gap;       /* just before that message */
    heap_node_t due; /* ties are in order of arrival */
    unsigned level;

    /* The subscriber sets these. */
    charge_t charge;
    void *credit_link;    /* the link whose credit it uses, or NULL */
    int64_t published_ms; /* when it left its publisher */
    void *key;            /* its place among the keys that are conflated, or NULL */
} inbox_entry_t;

typedef struct {
    list_t levels[INBOX_FIRST_LEVEL + 1];
    unsigned used_levels; /* a bit for each that is not empty */
    heap_t delayed;
    size_t delayed_count;
    uint64_t arrivals;
    gap_t gap; /* after the last ready message */
} inbox_t;

void inbox_init(inbox_t *self);
/* It must be empty. */
void inbox_free(inbox_t *self);

/* Add a batch that lies in `block`, and retain the block. Returns NULL without memory. */
inbox_entry_t *inbox_add(inbox_t *self, const batch_t *batch, block_t *block);
/* The same, for a batch that goes before those of any priority. */
inbox_entry_t *inbox_add_first(inbox_t *self, const batch_t *batch, block_t *block);
/* Make ready the delayed batches that are due, and return whether there were any. */
bool inbox_release_due(inbox_t *self, int64_t now_ms);
/* The first `now_ms` for which inbox_release_due has work, or NEVER. */
int64_t inbox_next_due(const inbox_t *self);
/* Remove an entry that is ready. A gap before it moves to the next one. */
void inbox_remove(inbox_t *self, inbox_entry_t *entry);
/* Both must be ready. */
void inbox_move_behind(inbox_t *self, inbox_entry_t *entry, inbox_entry_t *other);
/* Returns the ready entry that has waited longest, leaving out last values, or NULL. */
inbox_entry_t *inbox_oldest(const inbox_t *self);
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
