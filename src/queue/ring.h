/*
 * The dispatcher's half of a ledger: a ring of entries that say which stored messages a consumer's deliveries were.
 * An entry stays until the store knows its fate, so a successor can tell what was acknowledged, and what was seen.
 */
#ifndef QUEUE_RING_H
#define QUEUE_RING_H

#include "queue/consumer.h"

zjms_err_t ring_open(consumer_t *consumer);
/* The ledger goes once all changes so far are synced. */
void ring_close(consumer_t *consumer);
/* Whether one more entry fits. If not, it will after a sync. */
bool ring_has_room(consumer_t *consumer);
/* The span is about to be the consumer's next deliveries. */
void ring_note_sent(consumer_t *consumer, const span_t *span);
/* All that was prefetched is taken back. */
void ring_note_recalled(consumer_t *consumer);
/* All that was taken and not settled is given back. */
void ring_note_returned(consumer_t *consumer);
/* It can be resumed again, once the store knows the fate of all that the ring forgot. */
void ring_note_settled(consumer_t *consumer);
/* Start a new epoch, and return how many deliveries were handed over in the earlier ones. */
uint64_t ring_fence(consumer_t *consumer);

#endif
