/* A span: neighbouring messages that someone holds. Each ends by being settled or given back. */
#ifndef QUEUE_DELIVERY_DELIVERY_RANGE_H
#define QUEUE_DELIVERY_DELIVERY_RANGE_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

/* A delay that means the queue's redelivery_delay. */
enum { DELAY_OF_QUEUE = -1 };

typedef struct delivery_range {
    uint64_t queue; /* 0 when the messages were lost in a restart and only their numbers remain */
    uint64_t position;
    uint64_t group;
    uint64_t numbering; /* once a CONSUME_INDIVIDUAL consumer has taken them, delivery number less position; else 0 */
    int64_t expires_ms; /* the earliest */
    uint32_t count;
    uint32_t mean_size;
    uint16_t delivery_count; /* this delivery included */
    bool persistent;
} delivery_range_t;

typedef struct {
    deque_t list;
    uint64_t count; /* of messages */
    uint64_t bytes;
} delivery_ranges_t;

delivery_range_t delivery_range_of(const queue_t *queue, page_slice_t slice);
/* Make the messages busy. */
void delivery_range_hold(engine_t *engine, const delivery_range_t *range);
/* The same after a restart: their group is nobody's until they are released, or their consumer resumes. */
void delivery_range_hold_restored(engine_t *engine, const delivery_range_t *range);
/* Make them no longer busy. Only the operations of a kind of queue need this. */
void delivery_range_release(queue_t *queue, const delivery_range_t *range);
void delivery_range_settle(engine_t *engine, const delivery_range_t *range);
/* No application saw them. */
void delivery_range_give_back(engine_t *engine, const delivery_range_t *range);
/* They were delivered, and come again after the delay. */
void delivery_range_retry(engine_t *engine, const delivery_range_t *range, int64_t delay_ms);
/* Store that they were delivered, while they stay held. */
void delivery_range_note_delivered(engine_t *engine, const delivery_range_t *range);
/* Split off the first `count`. */
delivery_range_t delivery_range_split(delivery_range_t *range, uint32_t count);
/* Split off the first ones that are all in the set, or all outside it. */
delivery_range_t delivery_range_split_by(delivery_range_t *range, const ranges_t *set, bool *is_member_p);
void delivery_ranges_push(engine_t *engine, delivery_ranges_t *self, delivery_range_t range);
/* Take up to `most` messages from the front. */
delivery_range_t delivery_ranges_pop(engine_t *engine, delivery_ranges_t *self, uint64_t most);
void delivery_ranges_move(engine_t *engine, delivery_ranges_t *from, delivery_ranges_t *to, uint64_t count);
void delivery_ranges_free(engine_t *engine, delivery_ranges_t *self);
/* Only persistent spans are packed, for a record. */
void delivery_ranges_pack(buffer_t *out, const deque_t *list);
void delivery_range_pack(buffer_t *out, const delivery_range_t *range);
delivery_range_t delivery_range_scan(scan_t *scan);

static inline delivery_range_t *delivery_ranges_at(const delivery_ranges_t *self, uint32_t index)
{
    return DEQUE_AT(delivery_range_t, &self->list, index);
}

static inline uint64_t delivery_range_end(const delivery_range_t *range)
{
    return range->position + range->count;
}

/* Whether `next` can be part of `span`. */
bool delivery_range_continues(const delivery_range_t *range, const delivery_range_t *next);

#endif
