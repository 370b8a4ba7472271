/* Choosing who gets each message: a queue's round of work. */
#ifndef QUEUE_DISPATCH_H
#define QUEUE_DISPATCH_H

#include "queue/consumer.h"

void dispatch_queue(queue_t *queue);
/* The consumer may have room. */
void dispatch_ready(consumer_t *consumer);
/* Nobody has been given a message that the store does not know of, so a power cut need cast doubt on none. */
void dispatch_lower_horizon(queue_t *queue);

#endif
