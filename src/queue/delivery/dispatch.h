/* Choosing who gets each message: a queue's round of work. */
#ifndef QUEUE_DELIVERY_DISPATCH_H
#define QUEUE_DELIVERY_DISPATCH_H

#include "queue/delivery/consumer.h"

void dispatch_queue(queue_t *queue);
/* The consumer may have room. */
void dispatch_ready(consumer_t *consumer);

/* The operations of the local kinds of queue and consumer. */
void dispatch_to_consumers(queue_t *queue);
page_slice_t dispatch_send_local(consumer_t *consumer, page_slice_t slice);
/* The span of a stretch of one message group, which from now on is the consumer's. */
delivery_range_t dispatch_hold(consumer_t *consumer, page_slice_t slice);

#endif
