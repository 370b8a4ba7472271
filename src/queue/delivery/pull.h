/* Pulls: a consumer asks for a message, and is told truthfully when there is none for it anywhere. */
#ifndef QUEUE_DELIVERY_PULL_H
#define QUEUE_DELIVERY_PULL_H

#include "queue/delivery/consumer.h"

/* Answer its pull, if it has one. */
void pull_answer(consumer_t *consumer, bool found);
/* The view has nothing more to deliver: take from rivals for its pulls, or answer them. */
void pulls_review(selector_cursor_t *cursor);

/* The pull of a consumer whose queue is on this host. */
void pull_from_queue(consumer_t *consumer);

handler_fn handle_pull;

#endif
