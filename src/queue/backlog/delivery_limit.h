/*
 * The delivery limit of each priority level. It is stored before any message below it is delivered, so after a power
 * cut the messages below it are marked as redelivered, and those above it are known to be new.
 */
#ifndef QUEUE_BACKLOG_DELIVERY_LIMIT_H
#define QUEUE_BACKLOG_DELIVERY_LIMIT_H

#include "queue/backlog/queue.h"

/* Keep the limit well ahead of `position`, and return how many messages from there on may be delivered now. */
uint64_t delivery_limit_extend(queue_t *queue, uint64_t position, uint64_t step);
/* When no message is in flight, reset the limits, so that a power cut does not mark waiting messages as redelivered. */
void delivery_limit_reset(queue_t *queue);
/* The level's messages below `position` may have been delivered already, so they are marked as redelivered. */
void delivery_limit_suspect(queue_t *queue, unsigned level, uint64_t position);

#endif
