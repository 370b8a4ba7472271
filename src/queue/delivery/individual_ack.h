/*
 * Settles deliveries one by one, in any order, for CONSUME_INDIVIDUAL.
 *
 * An acknowledgement is first recorded as a bit in the delivery log, where it survives a crash of this process. It is
 * applied a little later together with its neighbours, so that the store gets ranges of positions in whatever order
 * they were acknowledged.
 */
#ifndef QUEUE_DELIVERY_INDIVIDUAL_ACK_H
#define QUEUE_DELIVERY_INDIVIDUAL_ACK_H

#include "queue/delivery/consumer.h"

static inline delivery_log_acks_t *individual_acks(const consumer_t *consumer)
{
    return (delivery_log_acks_t *)(void *)consumer->extension.memory;
}

/*
 * Turn the delivery numbers that the client has acknowledged, up to `written`, into bits. The caller has already noted
 * those deliveries as delivered.
 */
void individual_read_acks(consumer_t *consumer, uint64_t written);
/* The same for one delivery. A number that the consumer does not hold is ignored. */
void individual_note_acknowledged(consumer_t *consumer, uint64_t number);
/* Settle all that was acknowledged. This and individual_review do nothing in other modes. */
void individual_apply(consumer_t *consumer);
/* Do the same, unless more neighbouring acknowledgements are likely to follow. Call it at each poll of the consumer. */
void individual_review(consumer_t *consumer);
/*
 * Move the consumer's unacknowledged deliveries with these numbers to `ranges`, and record in its delivery log that
 * they were acknowledged or returned.
 */
void individual_collect(consumer_t *consumer, range_t numbers, bool is_returned, delivery_ranges_t *ranges);

handler_fn handle_settle;

#endif
