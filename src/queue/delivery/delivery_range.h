/* A span: neighbouring messages that someone holds. Each ends by being settled or given back. */
#ifndef QUEUE_DELIVERY_DELIVERY_RANGE_H
#define QUEUE_DELIVERY_DELIVERY_RANGE_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

/* A delay that means the queue's redelivery_delay. */
enum { DELAY_OF_QUEUE = -1 };

typedef struct span {
uint64_t queue; /* 0 when the messages were lost in a restart and only their numbers remain */
    uint64_t position;
    uint64_t group;
    uint64_t numbering; /* once a CONSUME_INDIVIDUAL consumer has taken them, delivery number less position; else 0 */
    int64_t expires_ms; /* the earliest */
    uint32_t count;
    uint32_t mean_size;
    uint16_t delivery_count; /* this delivery included */
    bool persistent;
} span_t;

typedef struct {
    deque_t list;
    uint64_t count; /* of messages */
    uint64_t bytes;
} spans_t;

span_t span_of(const queue_t *queue, stretch_t stretch);
/* Make the messages busy. */
void span_hold(engine_t *engine, const span_t *span);
/* The same after a restart: their group is nobody's until they are released, or their consumer resumes. */
void span_hold_restored(engine_t *engine, const span_t *span);
/* Make them no longer busy. Only the operations of a kind of queue need this. */
void span_release(queue_t *queue, const span_t *span);
void span_settle(engine_t *engine, const span_t *span);
/* No application saw them. */
void span_give_back(engine_t *engine, const span_t *span);
/* They were delivered, and come again after the delay. */
void span_retry(engine_t *engine, const span_t *span, int64_t delay_ms);
/* Store that they were delivered, while they stay held. */
void span_note_delivered(engine_t *engine, const span_t *span);
/* Split off the first `count`. */
span_t span_split(span_t *span, uint32_t count);
/* Split off the first ones that are all in the set, or all outside it. */
span_t span_split_by(span_t *span, const ranges_t *set, bool *is_member_p);
void spans_push(engine_t *engine, spans_t *self, span_t span);
/* Take up to `most` messages from the front. */
span_t spans_pop(engine_t *engine, spans_t *self, uint64_t most);
void spans_move(engine_t *engine, spans_t *from, spans_t *to, uint64_t count);
void spans_free(engine_t *engine, spans_t *self);
/* Only persistent spans are packed, for a record. */
void spans_pack(buffer_t *out, const deque_t *list);
void span_pack(buffer_t *out, const span_t *span);
span_t span_scan(scan_t *scan);

static inline span_t *spans_at(const spans_t *self, uint32_t index)
{
    return DEQUE_AT(span_t, &self->list, index);
}

static inline uint64_t span_end(const span_t *span)
{
    return span->position + span->count;
}

/* Whether `next` can be part of `span`. */
bool span_continues(const span_t *span, const span_t *next);

#endif
