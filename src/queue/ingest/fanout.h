/*
 * Giving what is published to each subscription that wants it (recipients.h).
 *
 * While the write batch is too large, a publish waits, and so does all that is published after it. The messages are
 * then stored with the names of the subscriptions that await them, which are served as fast as the store allows. A
 * publish also waits once costly selectors have used up the work budget, so that other clients are served in between.
 */
#ifndef QUEUE_INGEST_FANOUT_H
#define QUEUE_INGEST_FANOUT_H

#include "queue/binding/subscription.h"
#include "queue/util/page.h"

/* Publish the page and take ownership of it. `client_id` is the sender's. */
void fanout_publish(engine_t *engine, page_t *page, const char *client_id, bool must_sync);
/* Return how many bytes of the page's messages the subscription would get. */
size_t fanout_size_for(const subscription_t *subscription, const page_t *page, const char *client_id);

bool fanouts_can_work(const engine_t *engine);
void fanouts_work(engine_t *engine);
/* Return whether the queue may be due a copy that consumers cannot see yet. The queue is woken when that ends. */
bool fanouts_are_awaited(const queue_t *queue);
zjms_err_t fanout_restore(engine_t *engine, slice_t value);
void fanouts_destroy(engine_t *engine);

#endif
