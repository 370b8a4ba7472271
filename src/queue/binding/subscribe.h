/*
 * Opens a consumer of a stored subscription. This unit finds, creates or replaces the subscription, and decides when to
 * answer the VERB_CONSUME, which the code calls the opener.
 */
#ifndef QUEUE_BINDING_SUBSCRIBE_H
#define QUEUE_BINDING_SUBSCRIBE_H

#include "queue/delivery/consumer.h"

/* Call this once the consumer's `wants` is set. */
void subscribe_begin(consumer_t *consumer);
/* The opening is over. From now on the consumer can only resume a durable subscription, and never replace one. */
void subscribe_end(consumer_t *consumer);
/*
 * For an unshared subscription, end any consumer left by an earlier connection with this client id, and refuse a second
 * consumer on the same connection.
 */
zjms_err_t subscribe_evict_stale(consumer_t *consumer);
/* Find, create or replace the subscription on this host. If `*queue_p` is NULL, the consumer must wait unbound. */
zjms_err_t subscribe_attach(consumer_t *consumer, queue_t **queue_p);
/*
 * Answer the opener now if possible, or else make sure that it is answered by its deadline. This never frees the
 * consumer.
 */
void subscribe_review(consumer_t *consumer);
/* Return whether the deadline has passed for an opener that needs the owner's answer. */
bool subscribe_is_overdue(const consumer_t *consumer);

#endif
