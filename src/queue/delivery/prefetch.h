/*
 * Keeping prefetch invisible: learning what each application has taken, sizing its window to its pace, and taking
 * back what it leaves lying while another wants it.
 *
 * Messages that are taken back may reach a rival after later ones. So consumers that compete get one message at a
 * time, when they wait for it, until they have shown that they are fast.
 */
#ifndef QUEUE_DELIVERY_PREFETCH_H
#define QUEUE_DELIVERY_PREFETCH_H

#include "queue/delivery/consumer.h"

/* Read its ledger: note what it has taken, and settle what it has acknowledged there. */
void prefetch_poll_acks(consumer_t *consumer);
/* The same, and settle even those acknowledgements that could wait for their neighbours. */
void prefetch_flush_acks(consumer_t *consumer);
void prefetch_flush_queue_acks(queue_t *queue);
/* Its application has now had this many. */
void prefetch_note_delivered(consumer_t *consumer, uint64_t delivered);
/* Send it the span, whose messages are in `run`. */
void prefetch_send(consumer_t *consumer, const delivery_range_t *range, const batch_t *batch);
/* The same in steps: several spans, and then the one run that has all their messages. */
void prefetch_add(consumer_t *consumer, const delivery_range_t *range);
void prefetch_send_added(consumer_t *consumer, uint16_t delivery_count, const batch_t *batch);
/* Take back what it has not handed over. For a lent consumer, that only begins. */
void prefetch_recall(consumer_t *consumer);
/* The recall of a consumer whose application is on this host. */
void prefetch_take_back(consumer_t *consumer);
/* Remove the first span of its prefetch, which stays held. */
delivery_range_t prefetch_pop(consumer_t *consumer);
/* The same, and send it nothing until it asks. */
void prefetch_recall_and_pause(consumer_t *consumer);
/* It is new: take back its rivals' prefetch. */
void prefetch_recall_competitors(consumer_t *consumer);

/* How many messages it may be sent now. */
uint32_t prefetch_credit(consumer_t *consumer);
/* Ask for a nudge when it next needs messages. Returns false if that moment may have passed meanwhile. */
bool prefetch_ask_for_flow_request(consumer_t *consumer);
bool prefetch_is_waiting(const consumer_t *consumer);
/* It has shown that it wants messages. */
void prefetch_resume(consumer_t *consumer);
/* Look at its ledger now and then, for as long as there is something to learn. */
void prefetch_watch(consumer_t *consumer);
/* Add the places of the queue's messages that are prefetched and not handed over. */
void prefetch_add_positions(queue_t *queue, ranges_t *unscanned);

handler_fn handle_flow_request;

#endif
