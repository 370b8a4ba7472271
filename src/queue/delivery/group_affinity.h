/*
 * Whose each message group is, as a fact that outlasts a restart, a cut link and a move of the queue.
 *
 * A consumer is known by its host, connection and number, which it keeps through all three. While it is away its
 * groups wait, and its host is asked whether it still exists. If that host is cut off, they wait for a few seconds.
 */
#ifndef QUEUE_DELIVERY_GROUP_AFFINITY_H
#define QUEUE_DELIVERY_GROUP_AFFINITY_H

#include "queue/delivery/consumer.h"

/* The part of a group that is kept here. */
typedef struct {
    uint64_t key;
    struct affinity_page *page; /* NULL while the group is nobody's */
    uint32_t slot;
    list_t link;
} affinity_t;

/* The consumer is bound to the group's queue. */
void affinity_set(affinity_t *self, consumer_t *consumer);
void affinity_clear(affinity_t *self);

/* The consumer is bound, and its id is known: it gets its groups back. */
void affinities_join(consumer_t *consumer);
/* If it may return, its groups wait for it. If not, they are nobody's already. */
void affinities_leave(consumer_t *consumer);
/* Whether groups wait for a consumer that went away only a moment ago, and may turn out to be gone. */
bool affinities_are_in_doubt(const queue_t *queue);
/* After a restart: the consumer's ledger shows that it had the span. If it still holds it, no record says otherwise. */
void affinity_recover(const consumer_t *consumer, const delivery_range_t *range, bool is_held);

/* Pack them all as one value, for the queue's next owner. */
void affinities_pack(buffer_t *out, const queue_t *queue);
/* Take those whose groups are nobody's here. */
void affinities_scan(scan_t *scan, queue_t *queue);
/* The next owner has them. */
void affinities_drop(queue_t *queue);

zjms_err_t affinities_restore(engine_t *engine, slice_t key, slice_t value);
/* Before the groups themselves go. */
void affinities_destroy(queue_t *queue, bool from_store_too);

/* The answer to the consumer_presence hook. */
void affinity_take_answer(queue_t *queue, const consumer_id_t *id, uint64_t question, presence_t presence);

#endif
