/* Runs a queue's round of work, and chooses which consumer gets each message. */
#ifndef QUEUE_DELIVERY_DISPATCH_H
#define QUEUE_DELIVERY_DISPATCH_H

#include "queue/delivery/consumer.h"

void dispatch_queue(queue_t *queue);
/* Note that the consumer may be able to take more messages. */
void dispatch_ready(consumer_t *consumer);

/* These two are the operations of a local queue and a local consumer. */
void dispatch_to_consumers(queue_t *queue);
page_slice_t dispatch_send_local(consumer_t *consumer, page_slice_t slice);
/* Return the delivery range for a slice of one message group, and give that message group to the consumer. */
delivery_range_t dispatch_hold(consumer_t *consumer, page_slice_t slice);
/* Stop the queue's deliveries and start to recall what is prefetched, or let them go on. The change is stored. */
void dispatch_set_paused(queue_t *queue, bool is_paused);

#endif
