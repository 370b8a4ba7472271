/*
 * Removes the messages that have outlived max_age from a queue that nobody scans. The age limit is not stored with the
 * messages, so a change of the setting applies to all of them.
 *
 * A sweep reads each priority level only up to its first waiting message that is young enough. An older one behind that
 * arrived late, as from a host that was cut off. It is never delivered, and leaves within max_age of its arrival.
 */
#ifndef QUEUE_BACKLOG_MAX_AGE_H
#define QUEUE_BACKLOG_MAX_AGE_H

#include "queue/backlog/queue.h"

/* Sweep the queue if that is due. Call this in each round of its work. */
void max_age_review(queue_t *queue);
/* Forget the sweep in progress and the time of the next, so that the next round of work starts one. */
void max_age_reset(queue_t *queue);

#endif
