/* The commands that name what consumers have taken: acknowledging and recovering, and the same for transactions. */
#ifndef QUEUE_DELIVERY_SETTLE_H
#define QUEUE_DELIVERY_SETTLE_H

#include "queue/delivery/consumer.h"

/* Check a `taken` field and pass over it. The result reads it again. */
scan_t taken_scan(scan_t *fields);
/* Read one of its entries. NULL when the consumer is unknown, or that numbering did not survive a restart. */
consumer_t *taken_next(connection_t *connection, scan_t *taken, uint64_t *number_p);
/* Move those deliveries out of their consumers. False if some are not there, as after a restart. */
bool taken_collect(connection_t *connection, scan_t taken, spans_t *spans);
/* Have them delivered again, ahead of what their consumers have prefetched. */
void taken_retry(connection_t *connection, scan_t taken, int64_t delay_ms);
/* Have what it has taken below that number delivered again. */
void consumer_return_taken(consumer_t *consumer, uint64_t below, int64_t delay_ms);
/* Reads milliseconds, or nil for DELAY_OF_QUEUE. */
int64_t delay_scan(scan_t *fields);

/* Each empties the spans. */
void spans_settle(engine_t *engine, spans_t *spans);
void spans_retry(engine_t *engine, spans_t *spans, int64_t delay_ms);

handler_fn handle_acknowledge, handle_recover;

#endif
