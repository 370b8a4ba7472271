/*
 * In a queue that has a last_value_key, a message replaces the waiting one with the same key.
 *
 * An index has the position of each key's newest message. It is filled by scanning what consumers may newly see, before
 * anything is delivered, and is not stored: after a restart or a change of owner the whole queue is scanned. Keys whose
 * messages have gone stay in it until they outnumber the others, and then it is built again.
 */
#ifndef QUEUE_DELIVERY_REPLACEMENT_H
#define QUEUE_DELIVERY_REPLACEMENT_H

#include "queue/backlog/queue.h"

/* Remove the messages that have been replaced. Returns whether the queue may deliver messages now. */
bool replacement_work(queue_t *queue);
/* Return how much more memory the index would take for the batch, at most. */
uint64_t replacement_growth(const queue_t *queue, const batch_t *batch);
void replacement_destroy(queue_t *queue);

#endif
