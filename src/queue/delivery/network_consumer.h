/*
 * A network consumer's application is on another machine, so it cannot map its delivery log. It sends VERB_REPORT
 * instead, and this unit writes the log for it. So the log is late, and three things differ from a local consumer:
 *
 * - A recall is a question. The prefetch stays held, and nothing more is sent, until the client answers.
 * - A consumer that must leave its queue at once, or is restored after a restart, holds its whole prefetch as if it
 *   were delivered. Those deliveries are *unreported*. The client's answer to the recall takes the unseen ones back.
 * - If no answer can come, the application may have seen any of them, so they come again marked as redelivered.
 */
#ifndef QUEUE_DELIVERY_NETWORK_CONSUMER_H
#define QUEUE_DELIVERY_NETWORK_CONSUMER_H

#include "queue/delivery/consumer.h"

/* A round trip may be long, so a short window would hide how fast the consumer is. */
enum { NETWORK_WINDOW_MS = 200 };

/*
 * The consumer has been restored. Its queue waits until it reports or is given up, because later messages would
 * overtake its unreported ones if its client has died.
 */
void network_consumer_restore(consumer_t *self);
/* Ask the client to drop what it has prefetched, unless that was asked already. */
void network_consumer_recall(consumer_t *self);
/* Empty the prefetch of a consumer that is leaving its queue. */
void network_consumer_unbind(consumer_t *self);
/* No answer will come, so give back the unreported deliveries as possibly seen. */
void network_consumer_abandon(consumer_t *self);

/* Read the fields of a VERB_REPORT that follow the consumer's number. A VERB_CANCEL ends with them too. */
void network_consumer_read_report(consumer_t *self, scan_t *fields);

handler_fn handle_consumer_report;

#endif
