/*
 * Handles the commands that name a consumer's unacknowledged messages: acknowledge and recover. Transactions use the
 * same steps.
 */
#ifndef QUEUE_DELIVERY_SETTLE_H
#define QUEUE_DELIVERY_SETTLE_H

#include "queue/delivery/consumer.h"

/* Check and skip a command's list of unacknowledged deliveries. The result is a scan that reads the list again. */
scan_t unacked_scan(scan_t *fields);
/* Read one entry of that list. Returns NULL if the consumer is unknown, or a restart has lost its delivery numbers. */
consumer_t *unacked_next(connection_t *connection, scan_t *unacked, uint64_t *number_p);
/*
 * Move the listed deliveries from their consumers to `ranges`. Returns false if some are missing, as after a restart.
 * `write_batch_p` gets the write batch that must be synced before they, and those before them, count as settled.
 */
bool unacked_collect(connection_t *connection, scan_t unacked, delivery_ranges_t *ranges, uint64_t *write_batch_p);
/* Have the listed deliveries redelivered, ahead of what their consumers have prefetched. */
void unacked_retry(connection_t *connection, scan_t unacked, int64_t delay_ms);
/* Have the consumer's unacknowledged deliveries below that number redelivered. */
void consumer_return_unacked(consumer_t *consumer, uint64_t below, int64_t delay_ms);
/* Read a delay in milliseconds. Nil gives DELAY_OF_QUEUE. */
int64_t delay_scan(scan_t *fields);

/* Both of these empty `ranges`. */
void delivery_ranges_settle(engine_t *engine, delivery_ranges_t *ranges);
void delivery_ranges_retry(engine_t *engine, delivery_ranges_t *ranges, int64_t delay_ms);

handler_fn handle_acknowledge, handle_recover;

#endif
