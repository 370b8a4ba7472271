/*
 * Handles pulls, in which a consumer asks for one message. It is told that there is none only after its competitors'
 * prefetch has been checked too.
 */
#ifndef QUEUE_DELIVERY_PULL_H
#define QUEUE_DELIVERY_PULL_H

#include "queue/delivery/consumer.h"

/* Answer the consumer's pull, if it has one. */
void pull_answer(consumer_t *consumer, bool found);
/* The cursor has nothing more to deliver. For each of its pulls, recall from competing consumers or answer it. */
void pulls_review(selector_cursor_t *cursor);

/* This is the pull operation for a consumer whose queue is on this host. */
void pull_from_queue(consumer_t *consumer);

handler_fn handle_pull;

#endif
