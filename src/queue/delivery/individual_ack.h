/*
 * Settling deliveries one by one, in any order, for CONSUME_INDIVIDUAL.
 *
 * An acknowledgement is first a bit in the ledger's ring, where it outlives this process. It is applied a little later
 * with its neighbours, so that the store gets ranges of positions whatever the order was.
 */
#ifndef QUEUE_DELIVERY_INDIVIDUAL_ACK_H
#define QUEUE_DELIVERY_INDIVIDUAL_ACK_H

#include "queue/delivery/consumer.h"

static inline delivery_log_acks_t *individual_acks(const consumer_t *consumer)
{
    return (delivery_log_acks_t *)(void *)consumer->extension.memory;
}

/* Turn the ledger's numbers into bits, up to `written`. The deliveries are known to be handed over. */
void individual_read_acks(consumer_t *consumer, uint64_t written);
/* Settle all that was acknowledged. This and the next do nothing in other modes. */
void individual_apply(consumer_t *consumer);
/* The same, unless more of their neighbours are likely to follow. Call it at each look at the consumer. */
void individual_review(consumer_t *consumer);
/* Move what it holds of these numbers to `spans`, and have its ledger say that they were acknowledged or returned. */
void individual_collect(consumer_t *consumer, range_t numbers, bool is_returned, delivery_ranges_t *ranges);

handler_fn handle_settle;

#endif
