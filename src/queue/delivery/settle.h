/* The commands that name what consumers have taken: acknowledging and recovering, and the same for transactions. */
#ifndef QUEUE_DELIVERY_SETTLE_H
#define QUEUE_DELIVERY_SETTLE_H

#include "queue/delivery/consumer.h"

/* Check a `taken` field and pass over it. The result reads it again. */
scan_t unacked_scan(scan_t *fields);
/* Read one of its entries. NULL when the consumer is unknown, or that numbering did not survive a restart. */
consumer_t *unacked_next(connection_t *connection, scan_t *unacked, uint64_t *number_p);
/* Move those deliveries out of their consumers. False if some are not there, as after a restart. */
bool unacked_collect(connection_t *connection, scan_t unacked, delivery_ranges_t *ranges);
/* Have them delivered again, ahead of what their consumers have prefetched. */
void unacked_retry(connection_t *connection, scan_t unacked, int64_t delay_ms);
/* Have what it has taken below that number delivered again. */
void consumer_return_unacked(consumer_t *consumer, uint64_t below, int64_t delay_ms);
/* Reads milliseconds, or nil for DELAY_OF_QUEUE. */
int64_t delay_scan(scan_t *fields);

/* Each empties the spans. */
void delivery_ranges_settle(engine_t *engine, delivery_ranges_t *ranges);
void delivery_ranges_retry(engine_t *engine, delivery_ranges_t *ranges, int64_t delay_ms);

handler_fn handle_acknowledge, handle_recover;

#endif
