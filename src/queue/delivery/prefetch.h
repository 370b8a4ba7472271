/*
 * Manages each consumer's prefetch, so that applications do not notice it. This unit learns what the application has
 * received, sizes the window to its pace, and recalls messages that it leaves unused while another consumer waits.
 *
 * Recalled messages may reach a competing consumer after later ones. So competing consumers get one message at a time,
 * and only when they are waiting, until they have shown that they are fast.
 */
#ifndef QUEUE_DELIVERY_PREFETCH_H
#define QUEUE_DELIVERY_PREFETCH_H

#include "queue/delivery/consumer.h"

/* Read the consumer's delivery log: note what was delivered, and settle what was acknowledged there. */
void prefetch_poll_acks(consumer_t *consumer);
/* Do the same, and also settle the acknowledgements that are waiting for their neighbours. */
void prefetch_flush_acks(consumer_t *consumer);
void prefetch_flush_queue_acks(queue_t *queue);
/* Note that the application has now received this many messages in all. */
void prefetch_note_delivered(consumer_t *consumer, uint64_t delivered);
/* Send the consumer the range, whose messages are in `batch`. */
void prefetch_send(consumer_t *consumer, const delivery_range_t *range, const batch_t *batch);
/* Do the same in steps: add several ranges, and then send one batch that has all their messages. */
void prefetch_add(consumer_t *consumer, const delivery_range_t *range);
void prefetch_send_added(consumer_t *consumer, uint16_t delivery_count, const batch_t *batch);
/* Take back the messages that the application has not received. For a remote consumer, this only starts the recall. */
void prefetch_recall(consumer_t *consumer);
/* This is the recall operation for a consumer whose application is connected to this host. */
void prefetch_take_back(consumer_t *consumer);
/* The same without asking a network client, which must have dropped its prefetch already. */
void prefetch_take_back_now(consumer_t *consumer);
/* Remove the first range from the prefetch. Its messages stay held. */
delivery_range_t prefetch_pop(consumer_t *consumer);
/* Like prefetch_recall, but then send the consumer nothing until it asks. */
void prefetch_recall_and_pause(consumer_t *consumer);
/* The consumer is new, so recall the prefetch of the consumers that compete with it. */
void prefetch_recall_competitors(consumer_t *consumer);

/* Return how many messages the consumer may be sent now. */
uint32_t prefetch_credit(consumer_t *consumer);
/* Have the client send a flow request when it next needs messages. Returns false if that moment may have passed. */
bool prefetch_ask_for_flow_request(consumer_t *consumer);
bool prefetch_is_waiting(const consumer_t *consumer);
/* Resume deliveries to a consumer that has shown that it wants messages. */
void prefetch_resume(consumer_t *consumer);
/* Poll the consumer's delivery log from time to time, for as long as it may change. */
void prefetch_watch(consumer_t *consumer);
/* Add to the set the positions of the queue's messages that are prefetched but not yet delivered. */
void prefetch_add_positions(queue_t *queue, ranges_t *unscanned);

handler_fn handle_flow_request;

#endif
