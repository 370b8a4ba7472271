/*
 * Remembers which consumer owns each message group, across a restart, a cut link or a move of the queue.
 *
 * A consumer is identified by its host, connection and number, which none of those events changes. While it is away,
 * its message groups wait for it, and its host is asked whether it still exists. If that host is cut off, they wait for
 * only a few seconds.
 */
#ifndef QUEUE_DELIVERY_GROUP_AFFINITY_H
#define QUEUE_DELIVERY_GROUP_AFFINITY_H

#include "queue/delivery/consumer.h"

/* An affinity ties one message group to its consumer. */
typedef struct {
    uint64_t key;
    struct affinity_page *page; /* This is NULL while no consumer owns the message group. */
    uint32_t slot;
    list_t link;
} affinity_t;

/* Give the message group to the consumer, which must be bound to the same queue. */
void affinity_set(affinity_t *self, consumer_t *consumer);
void affinity_clear(affinity_t *self);
/* Return NULL if no consumer owns the message group, or that one is away. */
consumer_t *affinity_consumer(const affinity_t *self);

/* Give the consumer its message groups back, now that it is bound and its id is known. */
void affinities_join(consumer_t *consumer);
/* The consumer is leaving. If it may return, its message groups wait for it. If not, they were freed already. */
void affinities_leave(consumer_t *consumer);
/* Return whether message groups are waiting for a consumer that left a moment ago, and may turn out to be gone. */
bool affinities_are_in_doubt(const queue_t *queue);
/*
 * After a restart, note that the consumer's delivery log shows the range. If the consumer still holds the range, it
 * gets the message group whatever the records say.
 */
void affinity_recover(const consumer_t *consumer, const delivery_range_t *range, bool is_held);

/* Pack all the queue's affinities as one value, for its next owner. */
void affinities_pack(buffer_t *out, const queue_t *queue);
/* Read such a value, and adopt the affinities of the message groups that have no consumer here. */
void affinities_scan(scan_t *scan, queue_t *queue);
/* Drop the queue's affinities, now that its next owner has them. */
void affinities_drop(queue_t *queue);

zjms_err_t affinities_restore(engine_t *engine, slice_t key, slice_t value);
/* Call this before the message groups are destroyed. */
void affinities_destroy(queue_t *queue, bool from_store_too);

/* Take the answer to the consumer_presence hook. */
void affinity_take_answer(queue_t *queue, const consumer_id_t *id, uint64_t question, presence_t presence);

#endif
