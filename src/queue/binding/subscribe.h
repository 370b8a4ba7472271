/* Opening a consumer of a stored subscription: finding, making or replacing that, and when to answer the opener. */
#ifndef QUEUE_BINDING_SUBSCRIBE_H
#define QUEUE_BINDING_SUBSCRIBE_H

#include "queue/delivery/consumer.h"

/* The consumer has just been given its `wants`. */
void subscribe_begin(consumer_t *consumer);
/* Its opener needs no more looking after. From now on it can only resume a durable subscription. */
void subscribe_end(consumer_t *consumer);
/* End an unshared subscription's consumer from an earlier holder of the client id, and refuse a second of our own. */
zjms_err_t subscribe_evict_stale(consumer_t *consumer);
/* Find, make or replace its subscription on this host. With no queue, it must wait among the unbound. */
zjms_err_t subscribe_attach(consumer_t *consumer, queue_t **queue_p);
/* Answer its opener if that can be done now, or see that it is by the deadline. The consumer stays. */
void subscribe_review(consumer_t *consumer);
/* Whether the time is up for an opener that cannot do without the owner's word. */
bool subscribe_is_overdue(const consumer_t *consumer);

#endif
