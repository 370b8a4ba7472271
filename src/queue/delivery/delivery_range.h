/*
 * A delivery range is a set of neighbouring messages that a consumer, transaction or host holds. In the end each is
 * either settled, which removes its messages, or given back to the queue.
 */
#ifndef QUEUE_DELIVERY_DELIVERY_RANGE_H
#define QUEUE_DELIVERY_DELIVERY_RANGE_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

/* This value stands for the queue's redelivery_delay. */
enum { DELAY_OF_QUEUE = -1 };
/* This delay, only for another host's queue, asks its owner not to count the delivery. No client can give it. */
#define DELAY_UNCOUNTED INT64_MIN

typedef struct delivery_range {
    uint64_t queue; /* This is 0 if a restart lost the messages and only their delivery numbers remain. */
    uint64_t position;
    uint64_t group;
    /* This is the delivery number minus the position once delivered under CONSUME_INDIVIDUAL, and otherwise 0. */
    uint64_t numbering;
    int64_t expires_ms; /* This is the earliest expiry of its messages. */
    uint32_t count;
    uint32_t mean_size;
    uint16_t delivery_count; /* This includes the present delivery. */
    bool persistent;
} delivery_range_t;

typedef struct {
    deque_t list;
    uint64_t count; /* This counts messages, not ranges. */
    uint64_t bytes;
} delivery_ranges_t;

delivery_range_t delivery_range_of(const queue_t *queue, page_slice_t slice);
/* Make the messages busy. */
void delivery_range_hold(engine_t *engine, const delivery_range_t *range);
/*
 * Do the same after a restart. Their message group goes to no consumer until they are released or their consumer
 * resumes.
 */
void delivery_range_hold_restored(engine_t *engine, const delivery_range_t *range);
/* Make them no longer busy. Only the operations of a kind of queue need this. */
void delivery_range_release(queue_t *queue, const delivery_range_t *range);
void delivery_range_settle(engine_t *engine, const delivery_range_t *range);
/* Give back messages that no application has seen. */
void delivery_range_give_back(engine_t *engine, const delivery_range_t *range);
/* Give back messages that were delivered. They are delivered again after the delay. */
void delivery_range_retry(engine_t *engine, const delivery_range_t *range, int64_t delay_ms);
/* Store that the messages were delivered. They stay held. */
void delivery_range_note_delivered(engine_t *engine, const delivery_range_t *range);
/* Split off the first `count` messages. */
delivery_range_t delivery_range_split(delivery_range_t *range, uint32_t count);
/* Split off the leading messages that are either all in the set or all outside it. */
delivery_range_t delivery_range_split_by(delivery_range_t *range, const ranges_t *set, bool *is_member_p);
void delivery_ranges_push(engine_t *engine, delivery_ranges_t *self, delivery_range_t range);
/* Take up to `most` messages from the front. */
delivery_range_t delivery_ranges_pop(engine_t *engine, delivery_ranges_t *self, uint64_t most);
/* Take up to `most` messages from the back. */
delivery_range_t delivery_ranges_pop_last(engine_t *engine, delivery_ranges_t *self, uint64_t most);
void delivery_ranges_move(engine_t *engine, delivery_ranges_t *from, delivery_ranges_t *to, uint64_t count);
void delivery_ranges_free(engine_t *engine, delivery_ranges_t *self);
/* Pack the ranges for a record. Only the persistent ones are included. */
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

/* Return whether `next` can be merged onto the end of `range`. */
bool delivery_range_continues(const delivery_range_t *range, const delivery_range_t *next);

#endif
