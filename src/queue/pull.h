/* Pulls: a consumer asks for a message, and is told truthfully when there is none for it anywhere. */
#ifndef QUEUE_PULL_H
#define QUEUE_PULL_H

#include "queue/consumer.h"

/* Answer its pull, if it has one. */
void pull_answer(consumer_t *consumer, bool found);
/* The view has nothing more to deliver: take from rivals for its pulls, or answer them. */
void pulls_review(view_t *view);

handler_fn handle_pull;

#endif
